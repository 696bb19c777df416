// Short ways to write the loops and float arithmetic of a kernel.

#ifndef DLC_DIALECT_KERNEL_IR_SCALARBUILDER_H
#define DLC_DIALECT_KERNEL_IR_SCALARBUILDER_H

#include "dlc/Dialect/Kernel/IR/Nests.h"

namespace dlc::kernel {

class ScalarBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// Inserts before `op`, and computes in `type`.
  ScalarBuilder(Operation *op, Type type)
      : ImplicitLocOpBuilder(op->getLoc(), op), type(type) {}

  /// Leaves the builder within the new loops.
  ForOp enter(ArrayRef<Loop> loops) {
    auto nest = ForOp::create(*this, loops);
    setInsertionPointToStart(nest.getBody());
    return nest;
  }
  void forEach(ArrayRef<Loop> loops, function_ref<void()> body) {
    InsertionGuard guard(*this);
    enter(loops);
    body();
  }
  Value reduce(Combiner combiner, ArrayRef<Loop> loops,
               function_ref<Value()> getTerm) {
    auto op = ReduceOp::create(*this, type, combiner, loops);
    InsertionGuard guard(*this);
    setInsertionPointToStart(op.getBody());
    YieldOp::create(*this, getTerm());
    return op;
  }
  Value dot(const Access &lhs, const Access &rhs, ArrayRef<Loop> loops) {
    return DotOp::create(*this, type, lhs, rhs, loops);
  }

  /// Scratch with an element for each position in a shape.
  Access allocate(ArrayRef<Dim> index, ArrayRef<Dim> shape, Type element = {}) {
    return {ScratchOp::create(*this, BufferType::get(element ? element : type),
                              product(shape)),
            linearize(index, shape)};
  }
  /// Widens fp16 and bf16.
  Value load(const Access &access) {
    Value element = LoadOp::create(*this, access);
    Type stored = getElementType(access.buffer);
    return isHalf(stored) ? widenHalf(*this, element, stored, type) : element;
  }
  Value store(Value value, const Access &access) {
    StoreOp::create(*this, value, access.buffer, access.offset);
    return value;
  }

  Value evaluate(const Dim &formula) {
    return EvalOp::create(*this, getI64Type(), formula);
  }
  Value constant(double value) {
    return mlir::arith::ConstantOp::create(*this, getFloatAttr(type, value));
  }
  /// The least finite number.
  Value getLowest() {
    return constant(type.isF64() ? std::numeric_limits<double>::lowest()
                                 : std::numeric_limits<float>::lowest());
  }
  Value add(Value x, Value y) {
    return mlir::arith::AddFOp::create(*this, x, y);
  }
  Value sub(Value x, Value y) {
    return mlir::arith::SubFOp::create(*this, x, y);
  }
  Value mul(Value x, Value y) {
    return mlir::arith::MulFOp::create(*this, x, y);
  }
  Value div(Value x, Value y) {
    return mlir::arith::DivFOp::create(*this, x, y);
  }
  Value max(Value x, Value y) {
    return mlir::arith::MaximumFOp::create(*this, x, y);
  }
  Value exp(Value x) { return mlir::math::ExpOp::create(*this, x); }
  Value compare(mlir::arith::CmpFPredicate predicate, Value x, Value y) {
    return mlir::arith::CmpFOp::create(*this, predicate, x, y);
  }
  Value select(Value condition, Value x, Value y) {
    return mlir::arith::SelectOp::create(*this, condition, x, y);
  }

private:
  Type type;
};

} // namespace dlc::kernel

#endif // DLC_DIALECT_KERNEL_IR_SCALARBUILDER_H
