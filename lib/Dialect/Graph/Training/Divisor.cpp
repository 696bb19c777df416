// Finds what a model's own loss is a mean over.

#include "Divisor.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "mlir/Analysis/SliceAnalysis.h"

using namespace dlc;
using namespace dlc::graph;

static bool isConstant(Value value) {
  if (ElementwiseOp cast = matchFn(value, Fn::Cast))
    return isConstant(cast.getOperand(0));
  auto sizes = value.getDefiningOp<SizesOp>();
  return sizes ? asConstants(sizes.getValues()).has_value()
               : matchSplat(value).has_value();
}

/// Looks through what scales one number by a constant, or leaves it as it is.
static Value skipScaling(Value number) {
  Operation *op = number.getDefiningOp();
  Value source = matchOther(number, Fn::Mul, isConstant);
  ElementwiseOp quotient = matchFn(number, Fn::Div);
  if (isa_and_present<ReshapeOp, ReduceOp>(op) || matchFn(number, Fn::Cast) ||
      matchFn(number, Fn::Neg) ||
      (quotient && isConstant(quotient.getOperand(1))))
    source = op->getOperand(0);
  return source && product(getShape(source)) == 1 ? skipScaling(source)
                                                  : number;
}

Value graph::findDivisor(Value loss) {
  ElementwiseOp quotient = matchFn(skipScaling(loss), Fn::Div);
  if (!quotient)
    return nullptr;
  llvm::SetVector<Operation *> sources;
  mlir::BackwardSliceOptions options;
  options.inclusive = options.omitBlockArguments = true;
  options.omitUsesFromAbove = false;
  (void)mlir::getBackwardSlice(quotient.getOperand(1), &sources, options);
  return llvm::any_of(sources, llvm::IsaPred<VariableOp>)
             ? nullptr
             : quotient.getOperand(1);
}

bool graph::isPlainSum(Value loss) {
  auto sum = skipScaling(loss).getDefiningOp<ReduceOp>();
  return sum && sum.getCombiner() == Combiner::Sum &&
         !asConstants(getShape(sum.getInput()));
}
