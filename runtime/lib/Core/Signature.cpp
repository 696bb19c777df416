// The functions by which an application asks what a library takes and gives.

#include "Context.h"
#include "dlc/Runtime/ElementTypes.h"

#include <string.h>

using namespace dlc;
using namespace dlc::runtime;

template <typename Table>
static int
findByName(const flatbuffers::Vector<flatbuffers::Offset<Table>> &tables,
           const char *name) {
  for (unsigned index = 0; name && index < tables.size(); ++index)
    if (strcmp(tables[index]->name()->c_str(), name) == 0)
      return static_cast<int>(index);
  return -1;
}

static dlc_status describeTensor(const manifest::Tensors &tensors, int index,
                                 dlc_tensor_info *info) {
  if (!info || static_cast<unsigned>(index) >= tensors.size())
    return DLC_INVALID_ARGUMENT;
  const manifest::Tensor &tensor = *tensors[index];
  *info = {tensor.name()->c_str(), tensor.type()};
  for (const manifest::Dimension *dimension : *tensor.shape()) {
    if (dimension->size() < 0)
      info->dim_names[info->rank] =
          getManifest().symbols()->Get(dimension->symbol())->c_str();
    info->shape[info->rank++] = dimension->size();
  }
  return DLC_OK;
}

dlc_input runtime::describeFixed(const manifest::Tensor &tensor) {
  dlc_input described = {.type = tensor.type()};
  for (const manifest::Dimension *dimension : *tensor.shape())
    described.shape[described.rank++] = dimension->size();
  return described;
}

size_t runtime::countBytes(const manifest::Tensor &tensor) {
  dlc_input described = describeFixed(tensor);
  return countTensorBytes(described.type, described.shape, described.rank);
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

static const manifest::Function *getFunction(int index) {
  const auto &functions = *getManifest().functions();
  return static_cast<unsigned>(index) < functions.size() ? functions[index]
                                                         : nullptr;
}

int dlc_model_find_function(const char *name) {
  return findByName(*getManifest().functions(), name);
}

dlc_status dlc_model_function_info(int function, dlc_function_info *info) {
  const manifest::Function *found = getFunction(function);
  if (!found || !info)
    return DLC_INVALID_ARGUMENT;
  *info = {found->name()->c_str(), static_cast<int>(found->inputs()->size()),
           static_cast<int>(found->outputs()->size())};
  return DLC_OK;
}

dlc_status dlc_model_function_input_info(int function, int index,
                                         dlc_tensor_info *info) {
  const manifest::Function *found = getFunction(function);
  return found ? describeTensor(*found->inputs(), index, info)
               : DLC_INVALID_ARGUMENT;
}

dlc_status dlc_model_function_output_info(int function, int index,
                                          dlc_tensor_info *info) {
  const manifest::Function *found = getFunction(function);
  return found ? describeTensor(*found->outputs(), index, info)
               : DLC_INVALID_ARGUMENT;
}

//===----------------------------------------------------------------------===//
// The model
//===----------------------------------------------------------------------===//

int dlc_model_input_count() {
  return static_cast<int>(getFunction(0)->inputs()->size());
}

int dlc_model_output_count() {
  return static_cast<int>(getFunction(0)->outputs()->size());
}

int dlc_model_find_input(const char *name) {
  return findByName(*getFunction(0)->inputs(), name);
}

int dlc_model_find_output(const char *name) {
  return findByName(*getFunction(0)->outputs(), name);
}

dlc_status dlc_model_input_info(int index, dlc_tensor_info *info) {
  return dlc_model_function_input_info(0, index, info);
}

dlc_status dlc_model_output_info(int index, dlc_tensor_info *info) {
  return dlc_model_function_output_info(0, index, info);
}

static const char *getLabel(const manifest::Tensors &tensors, int index,
                            int64_t number) {
  if (static_cast<unsigned>(index) >= tensors.size())
    return nullptr;
  const auto *labels = tensors[index]->labels();
  return labels && static_cast<uint64_t>(number) < labels->size()
             ? labels->Get(number)->c_str()
             : nullptr;
}

const char *dlc_model_input_label(int index, int64_t number) {
  return getLabel(*getFunction(0)->inputs(), index, number);
}

const char *dlc_model_output_label(int index, int64_t number) {
  return getLabel(*getFunction(0)->outputs(), index, number);
}

/// Null unless the entry is from the model's file.
static const char *getModelKey(const manifest::Entry &entry) {
  constexpr size_t length = sizeof(manifest::modelKeyPrefix) - 1;
  const char *key = entry.key()->c_str();
  return strncmp(key, manifest::modelKeyPrefix, length) == 0 ? key + length
                                                             : nullptr;
}

const char *dlc_model_metadata_key(int index) {
  for (const manifest::Entry *entry : *getManifest().metadata())
    if (const char *key = getModelKey(*entry); key && index-- == 0)
      return key;
  return nullptr;
}

static const char *getValue(const manifest::Entry *entry, size_t *size) {
  if (size)
    *size = entry ? entry->value()->size() : 0;
  return entry ? entry->value()->c_str() : nullptr;
}

const char *dlc_model_find_metadata(const char *key, size_t *size) {
  for (const manifest::Entry *entry : *getManifest().metadata())
    if (const char *own = getModelKey(*entry);
        own && key && strcmp(own, key) == 0)
      return getValue(entry, size);
  return getValue(nullptr, size);
}

int dlc_model_parameter_count() {
  return static_cast<int>(getManifest().variables()->size());
}

int dlc_model_find_parameter(const char *name) {
  return findByName(*getManifest().variables(), name);
}

dlc_status dlc_model_parameter_info(int index, dlc_tensor_info *info) {
  return describeTensor(*getManifest().variables(), index, info);
}

int dlc_model_is_state(int input) {
  const auto &states = *getManifest().states();
  return std::any_of(states.begin(), states.end(),
                     [&](const manifest::State *state) {
                       return std::cmp_equal(state->input(), input);
                     });
}

int64_t dlc_model_context_length() { return getManifest().context_length(); }

int dlc_model_is_end_token(int64_t token) {
  const auto &ends = *getManifest().end_tokens();
  return std::find(ends.begin(), ends.end(), token) != ends.end();
}

const char *dlc_model_find_file(const char *name, size_t *size) {
  return getValue(name ? getManifest().files()->LookupByKey(name) : nullptr,
                  size);
}
