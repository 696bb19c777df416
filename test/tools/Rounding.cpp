// Finds how much rounding can change a graph's results.

#include "Rounding.h"
#include "Random.h"
#include "dlc/Dialect/Graph/Builder/Expr.h"
#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"

using namespace dlc;
using namespace dlc::graph;
using mlir::func::FuncOp;

static bool rounds(Operation *op) {
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  if (!elementwise)
    return isa<ReduceOp, ScanOp, PoolOp, SoftmaxOp, NormalizeOp, MatMulOp,
               ConvOp, ScatterOp>(op);
  // What is converted has been scaled exactly.
  auto isCast = [](Operation *user) {
    auto converter = dyn_cast<ElementwiseOp>(user);
    return converter && converter.getFn() == Fn::Cast;
  };
  return !isComparison(elementwise.getFn()) &&
         llvm::none_of(op->getUsers(), isCast) &&
         !llvm::is_contained({Fn::Cast, Fn::Bitcast, Fn::Neg, Fn::Abs,
                              Fn::Floor, Fn::Ceil, Fn::Round, Fn::Rem, Fn::Max,
                              Fn::Min, Fn::Select},
                             elementwise.getFn());
}

static double getUnit(Operation *op, Value x) {
  auto precision = op->getAttrOfType<mlir::TypeAttr>("precision");
  auto type = cast<mlir::FloatType>(precision ? precision.getValue()
                                              : getElementType(x));
  return std::ldexp(2.0, -static_cast<int>(type.getFPMantissaWidth()));
}

/// A mean that is off shifts a whole row, which noise in its elements cannot.
static void disturbMean(NormalizeOp op, test::Random &random) {
  GraphBuilder b(op.getLoc(), op->getNextNode());
  Expr shift = Expr(b, b.mean(op.getInput(), op.getAxis())) *
               (random.real(-2, 2) * getUnit(op, op) /
                std::sqrt(op.getEpsilon().convertToDouble()));
  Value shifted = shift + Value(op);
  op.getResult().replaceAllUsesExcept(shifted, shifted.getDefiningOp());
}

static void disturb(mlir::OpOperand &operand, test::Random &random) {
  auto type = dyn_cast<mlir::FloatType>(getElementType(operand.get()));
  if (!type || isStorageOnly(type))
    return;
  GraphBuilder b(operand.getOwner()->getLoc(), operand.getOwner());
  Expr x(b, operand.get());
  Expr phases =
      x.lift(b.iota(product(getShape(x)))).to(type) * 2.4 + random.real(0, 7);
  operand.set(x *
              (phases.apply(Fn::Cos) * (2 * getUnit(operand.getOwner(), x)) + 1)
                  .reshape(getShape(x)));
}

double test::measureRounding(FuncOp function, ArrayRef<Tensor> arguments,
                             size_t result, const Tensor &exact) {
  Random random(0);
  double farthest = 0;
  for ([[maybe_unused]] int trial : llvm::seq(4)) {
    mlir::OwningOpRef<FuncOp> copy = function.clone();
    copy->walk([&](Operation *op) {
      if (rounds(op))
        for (mlir::OpOperand &operand : op->getOpOperands())
          disturb(operand, random);
    });
    copy->walk([&](NormalizeOp op) { disturbMean(op, random); });
    FailureOr<std::vector<Tensor>> moved = evaluate(*copy, arguments);
    if (failed(moved) || (*moved)[result].getShape() != exact.getShape())
      return 0;
    for (int64_t i : llvm::seq(exact.getNumElements())) {
      double distance =
          std::abs((*moved)[result].getAsDouble(i) - exact.getAsDouble(i));
      if (std::isfinite(distance))
        farthest = std::max(farthest, distance);
    }
  }
  return farthest;
}
