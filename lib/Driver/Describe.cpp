// Reads from the IR what a library's manifest and weights are made of.

#include "Describe.h"
#include "dlc/Support/Locations.h"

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
    for (const Dim &size : tensorType.getShape()) {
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
  return {describe(model.getArgumentTypes(), graph::getInputNames(model)),
          describe(model.getResultTypes(), graph::getOutputNames(model),
                   model.getResAttrsAttr())};
}

CompiledProgram dlc::describeProgram(program::EntryOp entry) {
  CompiledProgram result;
  mlir::FunctionType type = entry.getSignature();
  result.signature = {describe(type.getInputs(), entry.getInputNames()),
                      describe(type.getResults(), entry.getOutputNames(),
                               entry.getOutputAttrsAttr())};
  entry.walk([&](program::LaunchOp op) {
    result.launches.push_back(
        {op.getKernel().str(), getNodeNames(op.getLoc())});
  });
  entry.walk([&](program::ConstantOp op) {
    if (std::optional<uint64_t> offset = op.getOffset())
      result.weights.push_back({*offset, op.getBytes()});
  });
  for (program::ParameterOp op : entry.getParameters())
    result.parameters.push_back(
        {describe(op.getTensorType(),
                  mlir::Builder(op).getStrArrayAttr(op.getName()))
             .front(),
         graph::getConstantBytes(op.getValue())});
  if (mlir::DictionaryAttr builtIn = entry.getBuiltInAttr())
    for (mlir::NamedAttribute weight : builtIn)
      result.builtIn[weight.getName().str()] =
          cast<mlir::IntegerAttr>(weight.getValue()).getInt();
  for (program::StateOp op : entry.getOps<program::StateOp>())
    result.stateBytes = op.getOffset().value_or(0) + op.getByteSize();
  llvm::sort(result.weights, [](const auto &lhs, const auto &rhs) {
    return std::pair(lhs.offset, lhs.bytes.size()) <
           std::pair(rhs.offset, rhs.bytes.size());
  });
  return result;
}
