// Reads from the IR what a library's manifest and weights are made of.

#include "Describe.h"
#include "dlc/Dialect/Graph/IR/State.h"
#include "dlc/Dialect/Program/Analysis/FoldEvaluator.h"
#include "dlc/Support/Locations.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace dlc;

static std::vector<TensorSignature> describe(ArrayRef<Type> types,
                                             mlir::ArrayAttr names,
                                             mlir::ArrayAttr attributes = {}) {
  std::vector<TensorSignature> tensors;
  for (auto [type, name] :
       llvm::zip_equal(types, names.getAsValueRange<mlir::StringAttr>())) {
    auto tensorType = cast<graph::TensorType>(type);
    TensorSignature &tensor = tensors.emplace_back(
        TensorSignature{name.str(), tensorType.getElementType(), {}});
    if (attributes)
      if (auto labels =
              cast<mlir::DictionaryAttr>(attributes[tensors.size() - 1])
                  .getAs<mlir::ArrayAttr>(graph::labelsAttrName))
        for (StringRef label : labels.getAsValueRange<mlir::StringAttr>())
          tensor.labels.push_back(label.str());
    for (Dim size : tensorType.getShape()) {
      size = substituteSymbols(size,
                               {{graph::getSkippedLogits().asAtom()->name, 0}});
      const Atom *atom = size.asAtom();
      if (size.isConstant())
        tensor.shape.emplace_back(size.getConstantTerm());
      else if (atom && atom->kind == Atom::Kind::Symbol)
        tensor.shape.emplace_back(atom->name);
      else
        tensor.shape.emplace_back(size.str());
    }
  }
  return tensors;
}

Signature dlc::describeSignature(mlir::func::FuncOp model) {
  return {model.getName().str(),
          describe(model.getArgumentTypes(), graph::getInputNames(model)),
          describe(model.getResultTypes(), graph::getOutputNames(model),
                   model.getResAttrsAttr())};
}

static TensorSignature describeNamed(graph::TensorType type, StringRef name) {
  return describe(type, mlir::Builder(type.getContext()).getStrArrayAttr(name))
      .front();
}

std::vector<Parameter> dlc::describeWeights(mlir::ModuleOp module) {
  std::map<StringRef, Parameter> weights;
  auto add = [&](auto op) {
    weights[op.getName()] = {describeNamed(op.getType(), op.getName()),
                             graph::getConstantBytes(op.getValueAttr())};
  };
  module.walk([&](graph::ParameterOp op) { add(op); });
  module.walk([&](graph::VariableOp op) { add(op); });
  auto all = llvm::make_second_range(weights);
  return {all.begin(), all.end()};
}

namespace {
/// Copies of the known buffers, which stay while the program is lowered.
struct Folds {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  program::FoldEvaluator evaluator;
};
} // namespace

static void addWeights(CompiledProgram &result, program::EntryOp entry,
                       const std::shared_ptr<Folds> &folds) {
  auto builder = mlir::OpBuilder::atBlockEnd(folds->module->getBody());
  mlir::IRMapping copies;
  auto add = [&](auto op, uint64_t size) {
    Value copy = builder.clone(*op, copies)->getResult(0);
    if (std::optional<uint64_t> offset = op.getOffset())
      result.weights.push_back(
          {*offset, size, [=] { return folds->evaluator.getBytes(copy); }});
  };
  entry.walk([&](Operation *op) {
    if (auto constant = dyn_cast<program::ConstantOp>(op))
      add(constant, constant.getBytes().size());
    if (auto fold = dyn_cast<program::FoldOp>(op))
      add(fold, fold.getByteSize());
  });
}

static void addEntry(CompiledProgram &result, program::EntryOp entry,
                     const std::shared_ptr<Folds> &folds) {
  mlir::FunctionType type = entry.getSignature();
  result.functions.push_back(
      {entry.getName().str(), describe(type.getInputs(), entry.getInputNames()),
       describe(type.getResults(), entry.getOutputNames(),
                entry.getOutputAttrsAttr())});
  if (auto strings = entry->getParentOp()->getAttrOfType<mlir::ArrayAttr>(
          graph::labelsAttrName))
    for (TensorSignature &input : result.functions.back().inputs)
      if (graph::getMetadata(entry, "form." + input.name) == "text")
        for (StringRef text : strings.getAsValueRange<mlir::StringAttr>())
          input.labels.push_back(text.str());
  entry.walk([&](program::LaunchOp op) {
    result.launches.push_back(
        {op.getKernel().str(), getNodeNames(op.getLoc())});
  });
  if (result.functions.size() == 1)
    result.states = graph::getStates(entry);
  addWeights(result, entry, folds);
  if (mlir::DictionaryAttr builtIn = entry.getBuiltInAttr())
    for (mlir::NamedAttribute weight : builtIn)
      result.builtIn[weight.getName().str()] =
          cast<mlir::IntegerAttr>(weight.getValue()).getInt();
  for (program::PreparedOp op : entry.getOps<program::PreparedOp>())
    result.stateBytes = op.getOffset().value_or(0) + op.getByteSize();
}

static void addVariable(CompiledProgram &result, program::VariableOp op) {
  graph::TensorType type = op.getTensorType();
  ArrayRef<int64_t> order = op.getOrder().value_or(ArrayRef<int64_t>());
  if (!order.empty())
    type = type.withShape(mlir::applyPermutation(
        type.getShape(), mlir::invertPermutationVector(order)));
  uint64_t offset = op.getOffset().value_or(0);
  result.variables.push_back(
      {describeNamed(type, op.getName()), order, offset, op.getValueOffset()});
  result.stateBytes = offset + op.getByteSize();
  if (std::optional<uint64_t> start = op.getValueOffset()) {
    ArrayRef<char> bytes = graph::getConstantBytes(*op.getValue());
    result.weights.push_back({*start, bytes.size(), [=] { return bytes; }});
  }
}

std::map<std::string, std::string>
dlc::describeMetadata(mlir::ModuleOp module) {
  std::map<std::string, std::string> metadata;
  if (auto entries =
          module->getAttrOfType<mlir::DictionaryAttr>(graph::metadataAttrName))
    for (mlir::NamedAttribute entry : entries)
      metadata[entry.getName().str()] =
          cast<mlir::StringAttr>(entry.getValue()).str();
  return metadata;
}

CompiledProgram dlc::describeProgram(mlir::ModuleOp module) {
  CompiledProgram result;
  result.metadata = describeMetadata(module);
  auto folds = std::make_shared<Folds>();
  folds->module = mlir::ModuleOp::create(module.getLoc());
  for (auto entry : module.getOps<program::EntryOp>())
    addEntry(result, entry, folds);
  mlir::SymbolTable kernels(module);
  for (LaunchInfo &launch : result.launches)
    kernels.lookup(launch.kernel)->walk([&](kernel::DotOp dot) {
      if (dot.getGrouped())
        launch.group = 4 / getByteWidth(kernel::getElementType(dot.getRhs()));
    });
  for (auto [name, op] : program::collectByName<program::ParameterOp>(module))
    result.parameters.push_back({describeNamed(op.getTensorType(), name),
                                 graph::getConstantBytes(op.getValue())});
  for (auto [name, op] : program::collectByName<program::VariableOp>(module))
    addVariable(result, op);

  auto getPlace = [](const WeightChunk &chunk) {
    return std::pair(chunk.offset, chunk.size);
  };
  std::ranges::sort(result.weights, {}, getPlace);
  result.weights.erase(
      std::ranges::unique(result.weights, {}, getPlace).begin(),
      result.weights.end());
  return result;
}
