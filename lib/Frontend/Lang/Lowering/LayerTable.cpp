// What `dlc info` shows of each call of an instance.

#include "LayerTable.h"
#include "Weights/Weights.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

/// Two for each multiply-add of a product, and one for any other float that is
/// computed or reduced.
static Dim countFlops(Operation &op) {
  if (auto loop = dyn_cast<LoopOp>(op)) {
    Dim step;
    for (Operation &inner : *loop.getBody())
      step += countFlops(inner);
    // Nothing says how often a `while` runs, so it counts once.
    bool isWhile =
        loop.getCondition() && mod(loop.getSteps(), maxBoundSize) == 0;
    return isWhile ? step : step * loop.getSteps();
  }
  if (op.getNumResults() != 1 || !getElementType(op.getResult(0)).isFloat())
    return 0;
  Dim results = product(getShape(op.getResult(0)));
  return llvm::TypeSwitch<Operation *, Dim>(&op)
      .Case([&](MatMulOp op) {
        return 2 * results * getShape(op.getLhs()).back();
      })
      .Case([&](ConvOp op) {
        return 2 * results * product(getShape(op.getFilter()).drop_back());
      })
      .Case(
          [&](PoolOp op) { return results * llvm::product_of(op.getWindow()); })
      .Case([&](ReduceOp op) { return product(getShape(op.getInput())); })
      .Case([&](ElementwiseOp op) {
        return isConversion(op.getFn()) ? 0 : results;
      })
      .Case<ScanOp, SoftmaxOp, NormalizeOp>([&](auto) { return results; })
      .Default(Dim());
}

/// Whether it depends on an input. All else is computed when compiling.
static bool varies(Operation *op, DenseSet<Operation *> &fixed) {
  bool found =
      isa<LoopOp>(op) || llvm::any_of(op->getOperands(), [&](Value operand) {
        Operation *producer = operand.getDefiningOp();
        return !isa_and_present<ConstantOp, VariableOp>(producer) &&
               !fixed.contains(producer);
      });
  if (!found)
    fixed.insert(op);
  return found;
}

LayerTable::Entry::Entry(LayerTable *table, GraphBuilder &b, StringRef name,
                         StringRef kind, const Object &owner)
    : table(table) {
  if (!table)
    return;
  int64_t parameters = 0;
  DenseSet<Weight *> seen;
  forEachMember(owner, "", [&](const Object &member, StringRef) {
    if (const auto *weight = member.getIf<Weight *>();
        weight && !(*weight)->isState && seen.insert(*weight).second)
      parameters += product(getShape((*weight)->initial)).getConstantTerm();
  });
  row = table->size();
  table->rows.push_back(
      {table->depth++, name.str(), kind.str(), "", parameters});
  marker = b.scalar(b.getI1Type(), 0).getDefiningOp();
}

LayerTable::Entry::~Entry() {
  if (table)
    --table->depth;
}

Object LayerTable::Entry::finish(Object result) {
  if (!table)
    return result;
  LayerInfo &info = table->rows[row];
  info.output = describe(result);
  DenseSet<Operation *> fixed;
  for (Operation *op = marker->getNextNode(); op; op = op->getNextNode())
    if (varies(op, fixed))
      info.flops += countFlops(*op);
  return result;
}
