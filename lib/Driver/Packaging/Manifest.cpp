// Writes the manifest that Manifest.fbs defines.

#include "dlc/Runtime/Manifest.h"
#include "Packaging.h"
#include "dlc/Runtime/API.h"
#include "dlc/Support/ElementTypes.h"
#include "dlc/Version.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringMap.h"

using namespace llvm;
using namespace dlc;

static Error checkTensor(const TensorSignature &tensor) {
  if (!getTypeNumber(tensor.elementType))
    return createStringError("'" + tensor.name +
                             "' has an element type that the C API lacks");
  if (tensor.shape.size() > DLC_MAX_RANK)
    return createStringError("'%s' has rank %zu, and the limit is %d",
                             tensor.name.c_str(), tensor.shape.size(),
                             DLC_MAX_RANK);
  return Error::success();
}

namespace {
class ManifestWriter {
public:
  std::vector<uint8_t> write(const CompiledProgram &program, StringRef name) {
    std::vector<flatbuffers::Offset<manifest::Function>> functions;
    for (const Signature &function : program.functions) {
      auto inputs = addTensors(function.inputs);
      auto outputs = addTensors(function.outputs);
      functions.push_back(manifest::CreateFunctionDirect(
          builder, function.name.c_str(), &inputs, &outputs));
    }
    auto variables = addTensors(
        map_to_vector<0>(program.variables, std::mem_fn(&Variable::tensor)));
    std::vector<flatbuffers::Offset<manifest::Place>> places;
    for (const Variable &variable : program.variables)
      places.push_back(manifest::CreatePlaceDirect(
          builder, variable.offset, &variable.order,
          static_cast<int64_t>(variable.valueOffset.value_or(-1))));
    std::vector<flatbuffers::Offset<manifest::Launch>> launches;
    for (const LaunchInfo &launch : program.launches) {
      auto kernel = builder.CreateSharedString(launch.kernel);
      launches.push_back(manifest::CreateLaunch(
          builder, kernel, builder.CreateVectorOfStrings(launch.nodes),
          launch.group));
    }
    auto parameters = addTensors(
        map_to_vector<0>(program.parameters, std::mem_fn(&Parameter::tensor)));
    std::vector<flatbuffers::Offset<manifest::BuiltIn>> builtIn;
    for (const auto &[weight, fingerprint] : program.builtIn)
      builtIn.push_back(
          manifest::CreateBuiltInDirect(builder, weight.c_str(), fingerprint));
    std::vector<flatbuffers::Offset<manifest::Processor>> faster;
    for (const Host &host : ArrayRef(program.hosts).drop_back()) {
      auto features = addStrings(host.features);
      faster.push_back(manifest::CreateProcessorDirect(
          builder, host.name.c_str(), &features));
    }
    auto metadata = addEntries(program.metadata);
    auto files = addEntries(program.generation.files);
    std::vector<manifest::State> states;
    for (graph::StateAttr state : program.states)
      states.emplace_back(state.getInput(), state.getOutput(), state.getAxis(),
                          static_cast<manifest::StateKind>(state.getKind()));
    auto features = addStrings(program.hosts.back().features);
    auto symbolNames = addStrings(symbols);
    manifest::FinishManifestBuffer(
        builder,
        manifest::CreateManifestDirect(
            builder, manifest::formatVersion, DLC_VERSION, name.str().c_str(),
            program.hosts.back().name.c_str(), &features, &symbolNames,
            &functions, &launches, packaging::countWeightBytes(program.weights),
            program.gpu, &parameters, &builtIn, program.stateBytes, &variables,
            &places, &faster, &metadata, &states,
            program.generation.contextLength, &program.generation.endTokens,
            &files, program.needsExactGPU));
    const uint8_t *bytes = builder.GetBufferPointer();
    return {bytes, bytes + builder.GetSize()};
  }

private:
  std::vector<flatbuffers::Offset<flatbuffers::String>>
  addStrings(ArrayRef<std::string> strings) {
    std::vector<flatbuffers::Offset<flatbuffers::String>> offsets;
    for (const std::string &string : strings)
      offsets.push_back(builder.CreateString(string));
    return offsets;
  }

  std::vector<flatbuffers::Offset<manifest::Entry>>
  addEntries(const std::map<std::string, std::string> &texts) {
    std::vector<flatbuffers::Offset<manifest::Entry>> entries;
    for (const auto &[key, text] : texts) {
      auto name = builder.CreateString(key);
      entries.push_back(
          manifest::CreateEntry(builder, name, builder.CreateString(text)));
    }
    return entries;
  }

  manifest::Dimension addDimension(const TensorSignature::Dimension &size) {
    if (const auto *fixed = std::get_if<int64_t>(&size))
      return {*fixed, 0};
    const auto &name = std::get<std::string>(size);
    auto [entry, isNew] = symbolIndices.try_emplace(name, symbols.size());
    if (isNew)
      symbols.push_back(name);
    return {-1, entry->second};
  }

  std::vector<flatbuffers::Offset<manifest::Tensor>>
  addTensors(ArrayRef<TensorSignature> tensors) {
    std::vector<flatbuffers::Offset<manifest::Tensor>> offsets;
    for (const TensorSignature &tensor : tensors) {
      std::vector<manifest::Dimension> shape;
      for (const TensorSignature::Dimension &size : tensor.shape)
        shape.push_back(addDimension(size));
      auto labels = addStrings(tensor.labels);
      offsets.push_back(manifest::CreateTensorDirect(
          builder, tensor.name.c_str(), *getTypeNumber(tensor.elementType),
          &shape, labels.empty() ? nullptr : &labels));
    }
    return offsets;
  }

  flatbuffers::FlatBufferBuilder builder;
  std::vector<std::string> symbols;
  StringMap<uint32_t> symbolIndices;
};
} // namespace

Expected<std::vector<uint8_t>>
dlc::buildManifest(const CompiledProgram &program, StringRef name) {
  for (const Signature &function : program.functions)
    for (const TensorSignature &tensor :
         concat<const TensorSignature>(function.inputs, function.outputs))
      if (Error error = checkTensor(tensor))
        return error;
  for (const Variable &variable : program.variables)
    if (Error error = checkTensor(variable.tensor))
      return error;
  for (const Parameter &parameter : program.parameters)
    if (Error error = checkTensor(parameter.tensor))
      return error;
  return ManifestWriter().write(program, name);
}
