// Walks a model's nodes, and keeps track of the values that they name.

#include "dlc/Frontend/ONNX/Import.h"
#include "Cases.h"
#include "Importer.h"
#include "Interface.h"
#include "ModelFile.h"
#include "NodeOrder.h"
#include "Operators.h"
#include "Parameters.h"
#include "Signature.h"
#include "Tensors.h"
#include "Variables.h"
#include "dlc/Dialect/Graph/IR/State.h"
#include "dlc/Frontend/DataMetadata.h"
#include "dlc/Frontend/Limits.h"
#include "dlc/Runtime/Fingerprint.h"
#include "dlc/Support/ElementTypes.h"
#include "mlir/IR/Verifier.h"

#include <set>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace {

class Importer {
public:
  Importer(GraphBuilder &b, StringRef path, onnx::ModelProto &model)
      : b(b), file(b.getLoc()), model(model), operators(model), tensors(path),
        session{b, tensors} {}

  /// For a side of a merged decoder, `name` says which.
  mlir::func::FuncOp importModel(const ImportOptions &options, StringRef name);
  SmallVector<Value> importLayer(ArrayRef<std::pair<StringRef, Value>> given,
                                 llvm::MapVector<Value, Value> *assigned);
  bool hasOwnForms() const { return session.hasOwnForms; }

private:
  void prepareWeights(Operation *function, const ImportOptions &options);
  Data importGraph(onnx::GraphProto &graph, Scope &scope);
  Data importSubgraph(onnx::GraphProto graph, ArrayRef<Datum> inputs,
                      Scope &parent);
  void importNode(onnx::NodeProto &node, Scope &scope);
  Data importCall(onnx::FunctionProto &function, ArrayRef<Datum> inputs,
                  const Scope &caller);
  Datum lookup(StringRef name, Scope &scope);
  Datum toSharedNumbers(const Datum &text);
  Value importWeight(ConstantOp constant, StringRef name);

  Location locate(const Twine &name) const {
    return mlir::NameLoc::get(b.getStringAttr(name), file);
  }

  GraphBuilder &b;
  Location file;
  onnx::ModelProto &model;
  Operators operators;
  TensorReader tensors;
  Session session;
  llvm::StringSet<> parameters;
  std::optional<VariableFinder> variables;
  /// The fingerprints of the initializers that no file of weights can change.
  mlir::NamedAttrList builtIn;
  int64_t nodes = 0;
};

} // namespace

/// The input on which a decoder that Optimum has merged branches.
static constexpr llvm::StringLiteral cacheFlagName = "use_cache_branch";

/// Fixes the dynamic sizes of a KV cache that can have only one value, such as
/// the width of a head. Gives whether there are any.
static bool fixCacheSizes(mlir::func::FuncOp function, ImportOptions &options) {
  std::set<Dim, DimLess> sizes;
  for (auto [input, name] :
       llvm::zip_equal(function.getArguments(), getInputNames(function)))
    if (cast<mlir::StringAttr>(name).strref().starts_with("past") &&
        getRank(input) > 0)
      sizes.insert(getShape(input).begin() + 1, getShape(input).end());
  bool isChanged = false;
  for (AssertOp op : function.getOps<AssertOp>())
    for (auto [name, size] : {std::pair(op.getLhs(), op.getRhs()),
                              std::pair(op.getRhs(), op.getLhs())})
      if (op.getRelation() == Relation::Eq && sizes.contains(name) &&
          name.asAtom() && size.isConstant() && options.shapes.empty())
        isChanged |=
            options.dims
                .try_emplace(name.asAtom()->name, size.getConstantTerm())
                .second;
  return isChanged;
}

mlir::OwningOpRef<mlir::ModuleOp> dlc::importONNX(StringRef path,
                                                  const ImportOptions &options,
                                                  MLIRContext &context) {
  context.loadDialect<GraphDialect>();
  Location file = mlir::FileLineColLoc::get(&context, path, 0, 0);
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(file);
  ImportOptions settled = options;
  bool hasOwnForms = false;
  // Importing uses up the model's tensors, so each function reads it anew.
  auto import = [&](StringRef name) {
    Limiter limiter(refuseModel);
    GraphBuilder b(file, &context, &limiter);
    b.setInsertionPointToEnd(module->getBody());
    mlir::func::FuncOp function;
    (void)catchRefusal(b, [&] {
      onnx::ModelProto model = readModel(path);
      Importer importer(b, path, model);
      function = importer.importModel(settled, name);
      hasOwnForms = importer.hasOwnForms();
    });
    return function;
  };
  mlir::func::FuncOp main = import("main");
  if (main && fixCacheSizes(main, settled)) {
    main.walk([](ConstantOp op) { releaseConstant(op.getValue()); });
    main.erase();
    main = import("main");
  }
  if (!main || (hasOwnForms && !(import("evaluate") && import("step"))))
    return nullptr;
  if (!options.isTrainable && !options.keepsParameters &&
      llvm::is_contained(getInputNames(main),
                         mlir::StringAttr::get(&context, cacheFlagName)) &&
      !(import(firstStepName) && import(nextStepName)))
    return nullptr;
  if (failed(mlir::verify(*module)))
    return nullptr;
  return module;
}

/// What `dlc.Trainer` exports from a PyTorch module has the nodes of both its
/// modes. The output "dlc.step" is that of training, and any "dlc.loss" is for
/// evaluating. Keeps a function's own inputs and outputs, if it is such a
/// model.
static bool selectForm(onnx::GraphProto &graph, StringRef function) {
  auto isNamed = [](StringRef name) {
    return
        [=](const onnx::ValueInfoProto &value) { return value.name() == name; };
  };
  if (llvm::none_of(graph.output(), isNamed("dlc.step")))
    return false;
  llvm::erase_if(*graph.mutable_output(),
                 [&](const onnx::ValueInfoProto &output) {
                   return isNamed("dlc.step")(output) != (function == "step");
                 });
  if (function == "main") {
    llvm::erase_if(*graph.mutable_output(), isNamed(lossName));
    llvm::erase_if(*graph.mutable_input(), isNamed(targetName));
  }
  return true;
}

mlir::func::FuncOp Importer::importModel(const ImportOptions &options,
                                         StringRef name) {
  operators.checkSupported();
  session.hasOwnForms =
      options.isTrainable && selectForm(*model.mutable_graph(), name);
  std::vector<Input> inputs =
      importInputs(model.graph(), options, b.getContext());
  auto types = llvm::map_to_vector(inputs, [](const Input &input) -> Type {
    return TensorType::get(input.shape, input.elementType);
  });
  auto function =
      mlir::func::FuncOp::create(b, name, b.getFunctionType(types, {}));
  b.setInsertionPointToEnd(function.addEntryBlock());

  Scope scope{getOpsets(model.opset_import()), b.getBlock()};
  for (auto [inputName, datum] : bindInputs(b, function, inputs)) {
    if (inputName == cacheFlagName && name != "main" && datum.tensor)
      datum = b.broadcastTo(
          b.scalar(getElementType(datum.tensor), name == nextStepName),
          Shape(getRank(datum.tensor), 1));
    scope.define(inputName, datum);
  }
  for (const auto &[key, value] : describeModel(model))
    setMetadata(function, key, value);
  llvm::erase_if(*model.mutable_graph()->mutable_initializer(),
                 [&](const onnx::TensorProto &tensor) {
                   return llvm::is_contained(options.overridden, tensor.name());
                 });

  session.isTrainable =
      options.isTrainable && (!session.hasOwnForms || name == "step");
  if (options.isTrainable || options.keepsParameters)
    prepareWeights(function, options);
  if (session.hasOwnForms)
    dropUnusedNodes(*model.mutable_graph());
  for (const onnx::StringStringEntryProto &entry : model.metadata_props())
    keepDataMetadata(function, entry.key(), entry.value());
  Data outputs = importGraph(*model.mutable_graph(), scope);
  for (auto [variable, value] : session.assigned)
    AssignOp::create(b, value, variable);
  returnOutputs(b, function, model.graph(), outputs, tensors.getVocabulary());
  labelClasses(function);
  if (!builtIn.empty())
    function->setAttr(builtInAttrName, builtIn.getDictionary(b.getContext()));
  return function;
}

/// A file of weights may come from PyTorch or from training, where tensors that
/// the exporter has merged differ.
void Importer::prepareWeights(Operation *function,
                              const ImportOptions &options) {
  llvm::StringMap<std::string> originals = untieParameters(model);
  if (options.isTrainable) {
    variables.emplace(model, options).requireTrainable();
  } else {
    parameters = findParameters(model.graph());
    for (const auto &[name, original] : originals)
      setMetadata(function, "tied." + name, original);
  }
  if (auto signature = TorchSignature::read(model))
    for (StringRef name : signature->lost)
      setMetadata(function, "lost." + name, "");
}

SmallVector<Value>
onnx_import::importNodes(GraphBuilder &b, StringRef path,
                         onnx::ModelProto &model,
                         ArrayRef<std::pair<StringRef, Value>> given,
                         llvm::MapVector<Value, Value> *assigned) {
  return Importer(b, path, model).importLayer(given, assigned);
}

SmallVector<Value>
Importer::importLayer(ArrayRef<std::pair<StringRef, Value>> given,
                      llvm::MapVector<Value, Value> *assigned) {
  Scope scope{getOpsets(model.opset_import()), b.getBlock()};
  for (auto [name, value] : given)
    scope.define(name, value);
  if ((session.isTrainable = assigned))
    session.assigned = *assigned;
  Data outputs = importGraph(*model.mutable_graph(), scope);
  if (assigned)
    *assigned = session.assigned;
  return llvm::map_to_vector(outputs, [](const Datum &output) {
    if (!output.tensor || output.isText)
      refuse("a layer can give only tensors of numbers");
    return output.tensor;
  });
}

Data Importer::importGraph(onnx::GraphProto &graph, Scope &scope) {
  if (graph.sparse_initializer_size() > 0)
    refuse("sparse initializers are not supported");
  for (onnx::TensorProto &tensor : *graph.mutable_initializer())
    if (!scope.initializers.try_emplace(tensor.name(), &tensor).second)
      refuseModel("the value '" + tensor.name() + "' is defined twice");

  Location outside = b.getLoc();
  auto outputs = llvm::map_to_vector(
      graph.output(), [](auto &output) { return StringRef(output.name()); });
  importCases(
      session, *graph.mutable_node(), outputs, scope,
      [&](onnx::NodeProto &node, Scope &within) {
        std::string output = node.output().empty() ? "" : node.output(0);
        b.setLoc(locate(node.name().empty() ? node.op_type() + ":" + output
                                            : node.name()));
        importNode(node, within);
      });
  b.setLoc(outside);
  return llvm::map_to_vector<2>(
      outputs, [&](StringRef name) { return lookup(name, scope); });
}

/// Takes a copy, since importing uses up tensors, and a loop's body may be
/// imported more than once.
Data Importer::importSubgraph(onnx::GraphProto graph, ArrayRef<Datum> inputs,
                              Scope &parent) {
  Scope scope{parent.opsets, b.getBlock(), &parent};
  for (auto [formal, input] : llvm::zip(graph.input(), inputs))
    scope.define(formal.name(), input);
  return importGraph(graph, scope);
}

Datum Importer::lookup(StringRef name, Scope &scope) {
  if (auto found = scope.values.find(name); found != scope.values.end())
    return found->second;
  if (scope.unsupported.contains(name))
    refuse("the optional output '" + name + "' of " +
           scope.unsupported.at(name) + " is not supported");
  onnx::TensorProto *tensor = scope.initializers.lookup(name);
  if (!tensor && scope.parent)
    return lookup(name, *scope.parent);
  if (!tensor)
    refuseModel(
        "the value '" + name +
        "' is not an input, an initializer or an earlier node's output");

  mlir::OpBuilder::InsertionGuard guard(b);
  if (b.getBlock() != scope.block)
    b.setInsertionPointToStart(scope.block);
  bool isText = tensor->data_type() == onnx::TensorProto::STRING;
  Value constant = tensors.take(b, *tensor);
  constant.setLoc(locate(name));
  if (auto op = constant.getDefiningOp<ConstantOp>();
      op && !isText && !scope.parent && (variables || !parameters.empty()))
    constant = importWeight(op, name);
  Datum &datum = scope.values[name] = constant;
  datum.isText = isText;
  return datum;
}

/// A classifier numbers its classes by itself, as the columns of its scores.
Datum Importer::toSharedNumbers(const Datum &text) {
  if (!text.labels)
    return text;
  auto labels =
      llvm::to_vector(text.labels.getAsValueRange<mlir::StringAttr>());
  Datum shared = b.gather(
      tensors.encodeText(b, labels, Dim(std::ssize(labels))), text.tensor, 0);
  shared.isText = true;
  return shared;
}

/// Those that only move strings, compare them or look them up.
static bool takesStrings(const onnx::NodeProto &node) {
  static constexpr StringRef names[] = {"ArrayFeatureExtractor",
                                        "Cast",
                                        "CategoryMapper",
                                        "Compress",
                                        "Concat",
                                        "Equal",
                                        "Expand",
                                        "Flatten",
                                        "Gather",
                                        "GatherElements",
                                        "GatherND",
                                        "LabelEncoder",
                                        "OneHotEncoder",
                                        "Reshape",
                                        "Shape",
                                        "Size",
                                        "Slice",
                                        "Split",
                                        "Squeeze",
                                        "Tile",
                                        "Transpose",
                                        "Unsqueeze",
                                        "Where"};
  return llvm::is_contained(names, node.op_type());
}

Value Importer::importWeight(ConstantOp constant, StringRef name) {
  using enum VariableFinder::Role;
  VariableFinder::Role role = variables ? variables->getRole(name)
                              : parameters.contains(name) ? Trained
                                                          : Frozen;
  if (role == Frozen)
    builtIn.append(
        name, b.getI64IntegerAttr(static_cast<int64_t>(takeFingerprint(
                  constant.getBytes().data(), constant.getBytes().size()))));
  if (role == Frozen || role == Constant)
    return constant;
  Value weight =
      variables
          ? Value(VariableOp::create(b, constant.getLoc(), constant.getType(),
                                     name, constant.getValue(),
                                     /*order=*/nullptr, role == Trained))
          : ParameterOp::create(b, constant.getLoc(), constant.getType(), name,
                                constant.getValue());
  constant.erase();
  return weight;
}

void Importer::importNode(onnx::NodeProto &node, Scope &scope) {
  // Functions can multiply nodes that build nothing.
  if (++nodes > maxOperations)
    refuseModel("the model unrolls to more than " + Twine(maxOperations) +
                " nodes");
  Data inputs;
  for (StringRef name : node.input()) {
    inputs.push_back(name.empty() ? Datum() : lookup(name, scope));
    if (!inputs.back().isText || node.op_type() == "Identity")
      continue;
    if (!takesStrings(node))
      refuse(node.op_type() + " is not supported on the strings in '" + name +
             "'");
    inputs.back() = toSharedNumbers(inputs.back());
  }

  Operator op = operators.resolve(node, scope.opsets, inputs);
  auto importBody = [&](const onnx::GraphProto &body, ArrayRef<Datum> given) {
    return importSubgraph(body, given, scope);
  };
  Data outputs =
      op.body
          ? importCall(*op.body, inputs, scope)
          : Node(node, *op.schema, inputs, session, importBody).run(*op.rule);

  outputs.resize(node.output_size());
  for (auto [name, output] : llvm::zip(node.output(), outputs)) {
    if (name.empty())
      continue;
    if (!output) {
      scope.unsupported[name] = node.op_type();
      continue;
    }
    if (output.tensor)
      checkShape(getShape(output.tensor), "the value '" + name + "'");
    scope.define(name, output);
  }
}

Data Importer::importCall(onnx::FunctionProto &function, ArrayRef<Datum> inputs,
                          const Scope &caller) {
  Scope scope{getOpsets(function.opset_import(), caller.opsets), b.getBlock()};
  for (auto [position, name] : llvm::enumerate(function.input()))
    scope.define(name, position < inputs.size() ? inputs[position] : Datum());
  importCases(
      session, *function.mutable_node(),
      llvm::to_vector_of<StringRef>(function.output()), scope,
      [&](onnx::NodeProto &node, Scope &within) { importNode(node, within); });
  return llvm::map_to_vector<2>(function.output(), [&](StringRef name) {
    return scope.values.lookup(name);
  });
}
