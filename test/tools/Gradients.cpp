// Checks gradients against finite differences.

#include "Gradients.h"
#include "Random.h"
#include "dlc/Dialect/Graph/Autodiff/Passes.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"
#include "mlir/Pass/PassManager.h"

using namespace dlc;
using namespace dlc::graph;
using mlir::func::FuncOp;

static SmallVector<Value> getFloatArguments(FuncOp function) {
  return llvm::to_vector_of<Value>(
      llvm::make_filter_range(function.getArguments(), [](Value x) {
        return getElementType(x).isFloat();
      }));
}

LogicalResult test::replaceByGradients(FuncOp function) {
  Operation *terminator = function.front().getTerminator();
  GraphBuilder b(function.getLoc(), terminator);
  Expr loss(b, b.scalar(b.getF64Type(), 0));
  for (auto [number, result] : llvm::enumerate(terminator->getOperands())) {
    Expr values = flatten(b, result).to(b.getF64Type());
    Expr positions =
        values.lift(b.iota(getShape(values)[0])).to(b.getF64Type());
    loss =
        loss +
        (values * (positions * 1.7 + number).apply(Fn::Cos)).sum(0).reshape({});
  }
  SmallVector<Value> results = {loss};
  llvm::append_range(
      results,
      GradientOp::create(b, loss, getFloatArguments(function)).getResults());
  terminator->setOperands(results);
  function.setType(b.getFunctionType(function.getArgumentTypes(),
                                     ValueRange(results).getTypes()));

  auto passes = mlir::PassManager::on<FuncOp>(function.getContext());
  passes.addPass(createDifferentiatePass());
  return passes.run(function);
}

LogicalResult
test::compareWithDifferences(FuncOp function,
                             llvm::MutableArrayRef<Tensor> arguments,
                             ArrayRef<Tensor> results) {
  constexpr double step = 1e-6, tolerance = 1e-6;
  for (auto [formal, gradient] :
       llvm::zip_equal(getFloatArguments(function), results.drop_front())) {
    unsigned position = cast<mlir::BlockArgument>(formal).getArgNumber();
    Tensor &argument = arguments[position];
    if (!argument.getElementType().isF64())
      continue;
    // Along a random direction, every element counts.
    Tensor original = argument.clone();
    double expected = 0, actual = 0, scale = 1;
    for (double sign : {1, -1, 0}) {
      Random random(position + 1000);
      for (int64_t i : llvm::seq(argument.getNumElements())) {
        double direction = random.real(-1, 1);
        argument.setFromDouble(i, original.getAsDouble(i) +
                                      sign * step * direction);
        double term = sign == 0 ? direction * gradient.getAsDouble(i) : 0;
        actual += term;
        scale = std::max(scale, std::abs(term));
      }
      if (sign == 0)
        break;
      auto moved = evaluate(function, arguments);
      if (failed(moved))
        return failure();
      expected += sign * moved->front().getAsDouble(0) / (2 * step);
    }
    if (!(std::abs(actual - expected) <= tolerance * scale))
      return function.emitError()
             << "the gradient of argument " << position << " gives a slope of "
             << actual << ", and differences give " << expected;
  }
  return success();
}
