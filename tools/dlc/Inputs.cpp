// Reads the inputs of a run from files, and makes up the others.

#include "Commands.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <random>

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

std::vector<std::optional<Tensor>>
dlc::tool::readInputs(std::span<const dlc_tensor_info> infos,
                      ArrayRef<std::string> files) {
  std::vector<std::optional<Tensor>> tensors(infos.size());
  std::vector<StringRef> unnamed, names;
  for (const dlc_tensor_info &info : infos)
    names.emplace_back(info.name);

  for (StringRef argument : files) {
    // Names and paths may both hold an equals sign; the longest name wins.
    size_t equals = argument.rfind('=');
    while (equals != StringRef::npos &&
           !is_contained(names, argument.take_front(equals)))
      equals = argument.rfind('=', equals);
    if (equals == StringRef::npos) {
      if (argument.contains('=') && !sys::fs::exists(argument))
        refuse("the model has no input '" + argument.split('=').first +
               "'; its inputs are: " + join(names, ", "));
      unnamed.push_back(argument);
      continue;
    }
    StringRef name = argument.take_front(equals);
    size_t index = find(names, name) - names.begin();
    std::optional<Tensor> &tensor = tensors[index];
    if (tensor)
      refuse("input '" + name + "' is given twice");
    tensor = readTensor(argument.drop_front(equals + 1), infos[index].type);
  }

  for (StringRef path : unnamed) {
    auto tensor = find(tensors, std::nullopt);
    if (tensor == tensors.end())
      refuse(path + ": every input of the model already has a file");
    *tensor = readTensor(path, infos[tensor - tensors.begin()].type);
  }
  return tensors;
}

/// Floats are normally distributed. Integers are 1, which is nearly always a
/// valid index, divisor and mask.
static Tensor makeInput(const dlc_tensor_info &info,
                        const StringMap<int64_t> &dims, std::mt19937 &random) {
  SmallVector<int64_t> shape;
  for (int axis = 0; axis < info.rank; ++axis) {
    const char *name = info.dim_names[axis];
    shape.push_back(!name                 ? info.shape[axis]
                    : dims.contains(name) ? dims.at(name)
                                          : 1);
  }
  Tensor tensor(info.type, shape);
  tensor.bytes.resize(tensor.countBytes());
  const fltSemantics *semantics = getFloatSemantics(info.type);
  size_t size = getElementTypeInfo(info.type).bytes;
  std::normal_distribution<double> normal;
  for (size_t offset = 0; offset < tensor.bytes.size(); offset += size) {
    uint64_t bits = 1;
    if (semantics) {
      APFloat value(normal(random));
      bool inexact;
      value.convert(*semantics, APFloat::rmNearestTiesToEven, &inexact);
      bits = value.bitcastToAPInt().getZExtValue();
    }
    std::memcpy(&tensor.bytes[offset], &bits, size);
  }
  return tensor;
}

std::vector<Tensor>
dlc::tool::gatherInputs(std::span<const dlc_tensor_info> infos,
                        const BenchOptions &options) {
  auto tensors = readInputs(infos, options.inputs);
  StringMap<int64_t> dims = options.dims;
  StringSet<> names;
  for (auto [info, tensor] : zip_equal(infos, tensors))
    for (auto [axis, name] : enumerate(ArrayRef(info.dim_names, info.rank))) {
      if (!name)
        continue;
      names.insert(name);
      if (!tensor || axis >= tensor->shape.size())
        continue;
      int64_t size = tensor->shape[axis];
      if (dims.try_emplace(name, size).first->second != size)
        refuse(formatv("dimension '{0}' is {1} in input '{2}', but also {3}",
                       name, size, info.name, dims[name]));
    }
  for (StringRef name : options.dims.keys())
    if (!names.contains(name))
      refuse("the library has no dynamic dimension '" + name + "'");

  std::mt19937 random(0);
  std::vector<Tensor> all;
  for (auto [info, tensor] : zip_equal(infos, tensors))
    all.push_back(tensor ? std::move(*tensor) : makeInput(info, dims, random));
  return all;
}
