// Computes tensors while compiling.

#include "Folding.h"
#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"
#include "dlc/Dialect/Graph/IR/Constants.h"

#include <random>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

/// They stand in the graph as a variable, whose name is their seed.
Value lang::drawLater(Emitter &b, TensorType type) {
  std::string seed = (Twine(b.session.options.seed.value_or(0)) + " " +
                      Twine(b.session.draws++))
                         .str();
  return VariableOp::create(b, type, seed, /*value=*/nullptr,
                            /*order=*/nullptr);
}

bool lang::needsSeed(const Session &session, Value value) {
  if (session.options.seed || session.options.allowsRandomWeights)
    return false;
  llvm::SetVector<Operation *> sources;
  sources.insert(value.getDefiningOp());
  for (size_t next = 0; next < sources.size(); ++next)
    for (Value operand : sources[next]->getOperands())
      sources.insert(operand.getDefiningOp());
  return llvm::any_of(sources, llvm::IsaPred<VariableOp>);
}

/// The standard fixes the engine's numbers, but not those of a distribution.
static Tensor draw(VariableOp op) {
  std::seed_seq seed(op.getName().begin(), op.getName().end());
  std::mt19937_64 engine(seed);
  Tensor tensor(getElementType(op), *asConstants(getShape(op)));
  if (getElementType(op).isF32())
    for (float &number : tensor.getMutableElements<float>())
      number = static_cast<float>(engine() >> 40) * 0x1p-24f;
  else
    for (double &number : tensor.getMutableElements<double>())
      number = static_cast<double>(engine() >> 11) * 0x1p-53;
  return tensor;
}

FailureOr<Tensor> lang::evaluateNow(Value value) {
  // Depth first, so that few tensors are alive at once.
  SmallVector<Operation *> order;
  DenseMap<Operation *, int64_t> uses;
  SmallVector<std::pair<Operation *, unsigned>> path = {
      {value.getDefiningOp(), 0}};
  while (!path.empty()) {
    auto &[op, next] = path.back();
    if (next == op->getNumOperands())
      order.push_back(path.pop_back_val().first);
    else if (Operation *producer = op->getOperand(next++).getDefiningOp();
             uses[producer]++ == 0)
      path.emplace_back(producer, 0);
  }

  constexpr int64_t maxElements = int64_t{1} << 32;
  for (Operation *op : order)
    if (provablyLessEqual(maxElements + 1, product(getShape(op->getResult(0)))))
      return op->emitError("a tensor that is computed when compiling has ")
             << "the shape " << toString(getShape(op->getResult(0)))
             << ", and the limit is " << maxElements << " elements";

  std::map<Operation *, Tensor> tensors;
  for (Operation *op : order) {
    FailureOr<Tensor> result =
        isa<VariableOp>(op)
            ? draw(cast<VariableOp>(op))
            : evaluate(
                  op,
                  llvm::map_to_vector(op->getOperands(), [&](Value operand) {
                    return &std::as_const(tensors.at(operand.getDefiningOp()));
                  }));
    if (failed(result))
      return failure();
    tensors.emplace(op, std::move(*result));
    for (Value operand : op->getOperands())
      if (--uses[operand.getDefiningOp()] == 0)
        tensors.erase(operand.getDefiningOp());
  }
  return std::move(tensors.at(order.back()));
}

Attribute lang::materialize(Value value) {
  if (auto constant = value.getDefiningOp<ConstantOp>())
    return shareConstant(constant.getValue());
  FailureOr<Tensor> tensor = evaluateNow(value);
  return failed(tensor) ? nullptr
                        : getConstantAttr(getElementType(value),
                                          std::move(*tensor).takeBlob());
}
