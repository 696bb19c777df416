// The graph dialect: a model as primitives on tensors with symbolic shapes.

#ifndef DLC_DIALECT_GRAPH_IR_GRAPHOPS_H
#define DLC_DIALECT_GRAPH_IR_GRAPHOPS_H

#include "dlc/Dialect/Sym/IR/SymOps.h"
#include "dlc/Support/ElementTypes.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dlc/Dialect/Graph/IR/GraphDialect.h.inc"
#include "dlc/Dialect/Graph/IR/GraphEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dlc/Dialect/Graph/IR/GraphAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dlc/Dialect/Graph/IR/GraphTypes.h.inc"

namespace dlc::graph {

/// The attribute that names a model's argument or result.
inline constexpr llvm::StringLiteral nameAttrName = "graph.name";

/// The attribute of a result that holds a text for each class: for each index
/// along its last axis or, if it holds integers, for each of their values.
inline constexpr llvm::StringLiteral labelsAttrName = "graph.labels";

/// The attribute of a model with parameters that holds, by name, a hash of each
/// weight that is compiled in. No file of weights may contradict those.
inline constexpr llvm::StringLiteral builtInAttrName = "graph.built_in";

/// How the names start of what training adds to a model.
inline constexpr llvm::StringLiteral statePrefix = "dlc.";
inline constexpr llvm::StringLiteral targetName = "dlc.target";
inline constexpr llvm::StringLiteral rateName = "dlc.rate";
inline constexpr llvm::StringLiteral lossName = "dlc.loss";

/// No name that `graph.bind` gives is larger than this.
inline constexpr int64_t maxBoundSize = int64_t{1} << 40;

/// Two names that each call defines, for random numbers: how many calls the
/// context has made before, and a key that follows from the context's seed.
inline Dim getCallNumber() { return Dim::symbol(""); }
inline Dim getRandomKey() { return Dim::symbol("dlc.key", /*isSigned=*/true); }

/// The attribute of a module that holds texts by name, for the library's
/// manifest. Manifest.fbs lists them.
inline constexpr llvm::StringLiteral metadataAttrName = "graph.metadata";
/// `within` is the module, or anything in it.
void setMetadata(Operation *within, const Twine &key, const Twine &value);
/// Empty if there is none.
StringRef getMetadata(Operation *within, StringRef key);

/// Those that the model does not name are numbered, as in "input0".
mlir::ArrayAttr getInputNames(mlir::func::FuncOp model);
mlir::ArrayAttr getOutputNames(mlir::func::FuncOp model);

inline TensorType getTensorType(Value value) {
  return cast<TensorType>(value.getType());
}
inline ArrayRef<Dim> getShape(Value value) {
  return getTensorType(value).getShape();
}
inline int64_t getRank(Value value) { return getTensorType(value).getRank(); }
inline Type getElementType(Value value) {
  return getTensorType(value).getElementType();
}

/// `count` such tensors along a new first axis.
TensorType getStackedType(const Dim &count, TensorType element);

/// Whether a tensor can have elements of this type.
bool isElementType(Type type);

/// The elements that the attribute of a constant holds.
ArrayRef<char> getConstantBytes(Attribute value);

/// The result of reducing nothing.
mlir::TypedAttr getIdentityAttr(Combiner combiner, Type elementType);

Fn getFn(Combiner combiner);
LogicalResult verifyCombiner(std::optional<Location> loc, Combiner combiner,
                             TensorType input);

unsigned getArity(Fn fn);
inline bool isComparison(Fn fn) { return fn >= Fn::Eq && fn <= Fn::Le; }
inline bool isConversion(Fn fn) { return fn <= Fn::Bitcast; }
/// Whether `fn` is defined on operands of this type.
bool accepts(Fn fn, Type elementType);

/// Whether the relation holds, if that is the same for all sizes.
std::optional<bool> decide(Relation relation, const Dim &lhs, const Dim &rhs);

/// How many whole windows fit in `size`.
Dim countWindows(const Dim &size, const Dim &window, int64_t stride,
                 int64_t dilation);

} // namespace dlc::graph

#define GET_OP_CLASSES
#include "dlc/Dialect/Graph/IR/GraphOps.h.inc"

namespace dlc::graph {
/// An operation that only changes how elements are addressed.
inline bool isView(Operation *op) {
  return isa_and_present<ReshapeOp, TransposeOp, BroadcastOp, SliceOp,
                         ReindexOp>(op);
}
} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_IR_GRAPHOPS_H
