// An ONNX model, or its first part, as a layer of another model.

#include "dlc/Frontend/ONNX/Layer.h"
#include "Importer.h"
#include "ModelFile.h"
#include "NodeOrder.h"
#include "Operators.h"
#include "Signature.h"
#include "Tensors.h"
#include "Variables.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

ONNXLayer::ONNXLayer(GraphBuilder &b, StringRef path) : path(path) {
  (void)catchRefusal(
      b, [&] { model = std::make_shared<onnx::ModelProto>(readModel(path)); });
}

SmallVector<StringRef> ONNXLayer::getTensorNames() const {
  SmallVector<StringRef> names;
  for (const onnx::NodeProto &node : model->graph().node())
    llvm::append_range(names, node.output());
  return names;
}

/// A whole model keeps the inputs that it declares, used or not.
static void prune(onnx::GraphProto &graph, bool isWhole) {
  llvm::StringSet<> needed = dropUnusedNodes(graph);
  if (isWhole)
    for (const onnx::ValueInfoProto &input : graph.input())
      needed.insert(input.name());
  auto isUnneeded = [&](const auto &each) {
    return !needed.contains(each.name());
  };
  llvm::erase_if(*graph.mutable_input(), isUnneeded);
  llvm::erase_if(*graph.mutable_initializer(), isUnneeded);
}

void ONNXLayer::prepare(GraphBuilder &b, ArrayRef<StringRef> outputs,
                        const ImportOptions &options) {
  (void)catchRefusal(b, [&] {
    onnx::GraphProto &graph = *model->mutable_graph();
    if (!outputs.empty())
      graph.clear_output();
    for (StringRef name : outputs)
      graph.add_output()->set_name(name.str());
    untieParameters(*model);
    VariableFinder finder(*model, options);
    damage = finder.getDamage();
    prune(graph, outputs.empty());
    Operators(*model).checkSupported();
    for (const onnx_import::Input &input :
         importInputs(graph, {}, b.getContext())) {
      if (!input.form.empty())
        refuse("a layer can take only tensors of numbers");
      inputs.push_back(
          {input.name, TensorType::get(input.shape, input.elementType)});
    }

    using enum VariableFinder::Role;
    TensorReader tensors(path);
    llvm::erase_if(*graph.mutable_initializer(), [&](onnx::TensorProto tensor) {
      VariableFinder::Role role = finder.getRole(tensor.name());
      if (role == Constant)
        return false;
      Value value = tensors.take(b, tensor);
      weights.push_back({tensor.name(), value, role == Statistic,
                         role == Frozen || isStorageOnly(getElementType(value)),
                         role == Unclear});
      return true;
    });
  });
}

SmallVector<Value>
ONNXLayer::call(GraphBuilder &b, ValueRange inputValues,
                ValueRange weightValues,
                llvm::MapVector<Value, Value> *assigned) const {
  SmallVector<std::pair<StringRef, Value>> given;
  for (auto [input, value] : llvm::zip_equal(inputs, inputValues))
    given.emplace_back(input.name, value);
  for (auto [weight, value] : llvm::zip_equal(weights, weightValues))
    given.emplace_back(weight.name, value);
  SmallVector<Value> outputs;
  onnx::ModelProto copy = *model;
  (void)catchRefusal(
      b, [&] { outputs = importNodes(b, path, copy, given, assigned); });
  return outputs;
}
