// The program dialect's registration, syntax and verifiers.

#include "dlc/Dialect/Program/Analysis/FoldEvaluator.h"
#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "mlir/IR/Builders.h"

using namespace dlc;
using namespace dlc::program;

/// Buffer types by their elements alone.
static mlir::ParseResult parseBufferTypes(mlir::AsmParser &parser,
                                          SmallVectorImpl<Type> &types) {
  if (parser.parseTypeList(types))
    return failure();
  for (Type &type : types)
    type = kernel::BufferType::get(type);
  return success();
}

static void printBufferTypes(mlir::AsmPrinter &printer, Operation *,
                             mlir::TypeRange types) {
  llvm::interleaveComma(types, printer, [&](Type type) {
    printer << cast<kernel::BufferType>(type).getElementType();
  });
}

#include "dlc/Dialect/Program/IR/ProgramDialect.cpp.inc"
#define GET_OP_CLASSES
#include "dlc/Dialect/Program/IR/ProgramOps.cpp.inc"

void ProgramDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dlc/Dialect/Program/IR/ProgramOps.cpp.inc"
      >();
}

LogicalResult EntryOp::verify() {
  mlir::FunctionType signature = getSignature();
  if (signature.getNumInputs() != getInputNames().size() ||
      signature.getNumResults() != getOutputNames().size() ||
      signature.getNumInputs() + signature.getNumResults() !=
          getBody()->getNumArguments())
    return emitOpError("needs a name and a buffer for each input and output");
  if (!llvm::all_of(llvm::concat<const Type>(signature.getInputs(),
                                             signature.getResults()),
                    llvm::IsaPred<graph::TensorType>))
    return emitOpError("takes and gives only tensors");
  return success();
}

LogicalResult FoldOp::verifyRegions() {
  if (!llvm::hasSingleElement(*getBody()) ||
      !isa<kernel::FuncOp>(getBody()->front()) ||
      getKernel().getBody()->getNumArguments() != getSources().size() + 1 ||
      !canEvaluate(getKernel()))
    return emitOpError("needs one kernel that the compiler can evaluate");
  if (!llvm::all_of(getSources(), isKnown))
    return emitOpError("takes only constants and other folds");
  return success();
}

Dim AllocOp::getByteSize() {
  return alignBytes(getSize() * getByteWidth(getType().getElementType()));
}

LogicalResult LaunchOp::verifySymbolUses(mlir::SymbolTableCollection &symbols) {
  Operation *callee = symbols.lookupNearestSymbolFrom(*this, getKernelAttr());
  if (!callee)
    return emitOpError("names no kernel");
  // Once lowered for its target, a kernel has that target's signature.
  auto function = dyn_cast<kernel::FuncOp>(callee);
  if (function && !llvm::equal(function.getBody()->getArgumentTypes(),
                               getBuffers().getTypes()))
    return emitOpError("does not pass the buffers that its kernel takes");
  return success();
}
