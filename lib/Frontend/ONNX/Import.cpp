// Walks a model's nodes, and keeps track of the values that they name.

#include "dlc/Frontend/ONNX/Import.h"
#include "ModelFile.h"
#include "Operators.h"
#include "Signature.h"
#include "Tensors.h"
#include "mlir/IR/Verifier.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace {

/// The names of a graph, or of one call of a function.
struct Scope {
  int opset;
  /// An optional input that a call leaves out is null.
  llvm::StringMap<Value> values;
  /// An initializer becomes a constant when it is first used.
  llvm::StringMap<onnx::TensorProto *> initializers;
  /// Optional outputs that no rule gives, and their operators. Exporters name
  /// them even where nothing uses them.
  llvm::StringMap<std::string> unsupported;
};

class Importer {
public:
  Importer(GraphBuilder &b, StringRef path, onnx::ModelProto &model)
      : b(b), file(b.getLoc()), model(model), operators(model), tensors(path) {}

  void importModel(const ImportOptions &options);

private:
  void importNode(onnx::NodeProto &node, Scope &scope);
  SmallVector<Value> importCall(onnx::FunctionProto &function,
                                ArrayRef<Value> inputs);
  void importOutputs(mlir::func::FuncOp function, Scope &scope);
  Value lookup(StringRef name, Scope &scope);
  Location locate(const Twine &name) const {
    return mlir::NameLoc::get(b.getStringAttr(name), file);
  }

  GraphBuilder &b;
  Location file;
  onnx::ModelProto &model;
  Operators operators;
  TensorReader tensors;
  SizeEvaluator sizes;
};

} // namespace

mlir::OwningOpRef<mlir::ModuleOp> dlc::importONNX(StringRef path,
                                                  const ImportOptions &options,
                                                  MLIRContext &context) {
  context.loadDialect<GraphDialect>();
  Location file = mlir::FileLineColLoc::get(&context, path, 0, 0);
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(file);
  GraphBuilder b(file, &context);
  b.setInsertionPointToEnd(module->getBody());
  try {
    onnx::ModelProto model = readModel(path);
    Importer(b, path, model).importModel(options);
  } catch (const Reported &) {
    return nullptr;
  } catch (const std::exception &error) {
    b.fail() << Twine(error.what());
    return nullptr;
  }
  if (failed(mlir::verify(*module)))
    return nullptr;
  return module;
}

static void define(StringRef name, Value value, Scope &scope) {
  if (scope.initializers.contains(name) ||
      !scope.values.try_emplace(name, value).second)
    refuse("the value '" + name + "' is defined twice");
}

void Importer::importModel(const ImportOptions &options) {
  operators.checkSupported();
  onnx::GraphProto &graph = *model.mutable_graph();
  if (graph.sparse_initializer_size() > 0)
    refuse("sparse initializers are not supported");
  Scope scope{getOpset(model.opset_import())};
  for (onnx::TensorProto &tensor : *graph.mutable_initializer())
    if (!scope.initializers.try_emplace(tensor.name(), &tensor).second)
      refuse("the value '" + tensor.name() + "' is defined twice");

  SmallVector<Input> inputs = importInputs(graph, options, b.getContext());
  auto types = llvm::map_to_vector(inputs, [](const Input &input) -> Type {
    return TensorType::get(input.shape, input.elementType);
  });
  auto function =
      mlir::func::FuncOp::create(b, "main", b.getFunctionType(types, {}));
  b.setInsertionPointToEnd(function.addEntryBlock());
  for (auto [position, input] : llvm::enumerate(inputs)) {
    function.setArgAttr(position, nameAttrName, b.getStringAttr(input.name));
    define(input.name, function.getArgument(position), scope);
  }

  for (onnx::NodeProto &node : *graph.mutable_node()) {
    std::string output = node.output().empty() ? "" : node.output(0);
    b.setLoc(locate(node.name().empty() ? node.op_type() + ":" + output
                                        : node.name()));
    importNode(node, scope);
  }
  b.setLoc(file);
  importOutputs(function, scope);
}

void Importer::importOutputs(mlir::func::FuncOp function, Scope &scope) {
  SmallVector<Value> results;
  for (const onnx::ValueInfoProto &output : model.graph().output()) {
    Value result = results.emplace_back(lookup(output.name(), scope));
    // The declared shape is often stale, and the real one is known anyway.
    int declared = output.type().tensor_type().elem_type();
    int actual = exportType(getTensorType(result)).tensor_type().elem_type();
    if (declared != onnx::TensorProto::UNDEFINED && declared != actual)
      refuse(llvm::formatv("output '{0}' is declared as {1}, but is {2}",
                           output.name(), getTypeName(declared),
                           getTypeName(actual)));
  }
  if (results.empty())
    refuse("the model has no outputs");
  mlir::func::ReturnOp::create(b, results);
  function.setType(b.getFunctionType(function.getArgumentTypes(),
                                     ValueRange(results).getTypes()));
  for (auto [position, output] : llvm::enumerate(model.graph().output()))
    function.setResultAttr(position, nameAttrName,
                           b.getStringAttr(output.name()));
}

Value Importer::lookup(StringRef name, Scope &scope) {
  if (auto found = scope.values.find(name); found != scope.values.end())
    return found->second;
  if (scope.unsupported.contains(name))
    refuse("the optional output '" + name + "' of " +
           scope.unsupported.at(name) + " is not supported");
  onnx::TensorProto *tensor = scope.initializers.lookup(name);
  if (!tensor)
    refuse("the value '" + name +
           "' is not an input, an initializer or an earlier node's output");
  Value constant = tensors.take(b, *tensor);
  constant.setLoc(locate(name));
  return scope.values[name] = constant;
}

void Importer::importNode(onnx::NodeProto &node, Scope &scope) {
  SmallVector<Value> inputs;
  for (StringRef name : node.input())
    inputs.push_back(name.empty() ? Value() : lookup(name, scope));

  Operator op = operators.resolve(node, scope.opset, inputs);
  SmallVector<Value> outputs =
      op.body ? importCall(*op.body, inputs)
              : Node(node, *op.schema, inputs, b, tensors, sizes).run(op.rule);
  if (b.hasFailed())
    throw Reported();

  outputs.resize(node.output_size());
  for (auto [name, output] : llvm::zip(node.output(), outputs)) {
    if (name.empty())
      continue;
    if (!output) {
      scope.unsupported[name] = node.op_type();
      continue;
    }
    checkShape(getShape(output), "the value '" + name + "'");
    define(name, output, scope);
  }
}

SmallVector<Value> Importer::importCall(onnx::FunctionProto &function,
                                        ArrayRef<Value> inputs) {
  Scope scope{getOpset(function.opset_import())};
  for (auto [position, name] : llvm::enumerate(function.input()))
    define(name, position < inputs.size() ? inputs[position] : Value(), scope);
  for (onnx::NodeProto &node : *function.mutable_node())
    importNode(node, scope);
  return llvm::map_to_vector(function.output(), [&](StringRef name) {
    return scope.values.lookup(name);
  });
}
