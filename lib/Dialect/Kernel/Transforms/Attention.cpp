// Parts of a `kernel.attend`, for the targets that take it apart.

#include "dlc/Dialect/Kernel/Transforms/Attention.h"

using namespace dlc;
using namespace dlc::kernel;
namespace arith = mlir::arith;

static Value emitWithoutDot(ScalarBuilder &b, Value score,
                            const DenseSet<Value> &varying,
                            mlir::IRMapping &copies) {
  Operation *op = score.getDefiningOp();
  if (!isa<arith::AddFOp, arith::SelectOp>(op) ||
      llvm::count_if(op->getOperands(),
                     [&](Value x) { return varying.contains(x); }) != 1 ||
      (isa<arith::SelectOp>(op) && varying.contains(op->getOperand(0))))
    return nullptr;
  for (Value operand : op->getOperands()) {
    if (varying.contains(operand)) {
      Value inner = emitWithoutDot(b, operand, varying, copies);
      copies.map(operand, inner ? inner : b.constant(0));
    }
  }
  return b.clone(*op, copies)->getResult(0);
}

Value kernel::emitMask(ScalarBuilder &b, AttendOp attend) {
  DenseSet<Value> varying = {attend.getDot().getResult()};
  mlir::IRMapping copies;
  for (Operation &op : attend.getBody()->without_terminator()) {
    if (llvm::any_of(op.getOperands(),
                     [&](Value x) { return varying.contains(x); }))
      varying.insert_range(op.getResults());
    else if (!isa<DotOp>(op))
      b.clone(op, copies);
  }
  return emitWithoutDot(b, attend.getScore(), varying, copies);
}

Value kernel::roundWeight(mlir::ImplicitLocOpBuilder &b, AttendOp attend,
                          Value weight) {
  if (!attend.getRounded())
    return weight;
  Value half = arith::TruncFOp::create(b, *attend.getRounded(), weight);
  return arith::ExtFOp::create(b, weight.getType(), half);
}

void kernel::emitResult(ScalarBuilder &b, AttendOp attend, Value total,
                        Value scale, mlir::IRMapping buffers) {
  Value result = b.mul(total, scale);
  // Either all of a row's weights are NaN, or none is.
  if (attend.getGuarded())
    result = b.select(
        b.compare(arith::CmpFPredicate::OLT, scale, b.constant(HUGE_VAL)),
        result, b.constant(0));
  buffers.map(attend.getResult(), result);
  for (Operation &op : *attend->getBlock())
    if (&op != attend)
      b.clone(op, buffers);
}
