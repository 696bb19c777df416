// Decides which values of a graph are stored, and so where its kernels end.

#include "FusionPlan.h"
#include "mlir/Transforms/RegionUtils.h"

#include <set>

using namespace dlc;
using namespace dlc::graph;

/// Keeps kernels small enough to compile quickly, whatever the graph.
static constexpr int64_t maxFusedOps = 64;
/// Each view in a row can multiply the size of an offset's formula.
static constexpr int64_t maxViewsInARow = 6;

static bool isAnchor(Operation *op) {
  return isa<MatMulOp, ConvOp, PoolOp, ReduceOp, ScanOp, SortOp, SoftmaxOp,
             NormalizeOp>(op);
}

/// An operation that is cheaper to repeat than to store.
static bool isFree(Operation *op) {
  return isView(op) || isa<IotaOp, SizesOp>(op);
}

FusionPlan::FusionPlan(mlir::Block &graph) : graph(graph) {
  storeRequiredValues();
  // Backwards, so that a sum of two anchors goes with the one that runs last.
  for (Operation &op : llvm::reverse(graph))
    if (isAnchor(&op))
      growGroup(&op);
  storeFactors();
  placeProducers();
}

void FusionPlan::storeRequiredValues() {
  stored.insert_range(graph.getArguments());
  stored.insert_range(graph.getTerminator()->getOperands());
  DenseMap<Value, int64_t> viewsInARow;
  for (Operation &op : graph) {
    if (isa<ConstantOp, LoopOp>(op) || isAssembled(&op))
      stored.insert_range(op.getResults());
    if (isa<BindOp, ConcatOp, LoopOp>(op))
      stored.insert_range(op.getOperands());
    if (isa<PadOp, GatherOp, ScatterOp>(op))
      stored.insert(op.getOperand(0));
    mlir::visitUsedValuesDefinedAbove(
        op.getRegions(),
        [&](mlir::OpOperand *use) { stored.insert(use->get()); });

    if (!isView(&op))
      continue;
    int64_t count = viewsInARow.lookup(op.getOperand(0)) + 1;
    if (count > maxViewsInARow)
      stored.insert(op.getResult(0));
    else
      viewsInARow[op.getResult(0)] = count;
  }
}

/// A contraction reads its operands from memory, through any views.
void FusionPlan::storeFactors() {
  for (Operation &op : graph) {
    if (!isa<MatMulOp, ConvOp>(op))
      continue;
    for (Value operand : op.getOperands()) {
      while (!isStored(operand) && isView(operand.getDefiningOp()))
        operand = operand.getDefiningOp()->getOperand(0);
      stored.insert(operand);
    }
  }
}

/// Whether a kernel can store through this view and still write whole vectors.
static bool keepsRows(Operation *op) {
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return transpose.getPermutation().back() ==
           transpose.getType().getRank() - 1;
  return isa<ReshapeOp>(op);
}

/// Visits the anchor's transitive users in program order. Wherever one value
/// is all that the rest of the graph needs of them, the group could end.
void FusionPlan::growGroup(Operation *anchor) {
  auto inOrder = [](Operation *lhs, Operation *rhs) {
    return lhs->isBeforeInBlock(rhs);
  };
  std::set<Operation *, decltype(inOrder)> waiting;
  SmallVector<Operation *> members;
  size_t length = 0;
  for (Operation *op = anchor; std::ssize(members) < maxFusedOps;) {
    bool isOnlyLiveValue = waiting.empty();
    // All values between two views share one index.
    if (isView(op) && !isOnlyLiveValue)
      break;
    members.push_back(op);
    if (isOnlyLiveValue)
      length = members.size();
    if (isStored(op->getResult(0)) || op->use_empty())
      break;

    waiting.insert(op->user_begin(), op->user_end());
    op = waiting.extract(waiting.begin()).value();
    if (grouped.contains(op) || !(isa<ElementwiseOp>(op) || keepsRows(op)))
      break;
  }

  members.truncate(length);
  grouped.insert_range(members);
  Value root = members.back()->getResult(0);
  stored.insert(root);
  groups[root] = {anchor, llvm::filter_to_vector<2>(members, isView)};
}

/// Whether the user reads an element of its operand more than once.
static bool rereads(Operation *user) {
  if (auto pool = dyn_cast<PoolOp>(user))
    return llvm::any_of(
        llvm::zip(pool.getWindow(), pool.getStrides()),
        [](auto axis) { return std::get<0>(axis) > std::get<1>(axis); });
  // A single value is cheap to recompute, and as a kernel would be all
  // overhead.
  return isa<BroadcastOp>(user) &&
         getTensorType(user->getOperand(0)).getNumElements() != 1;
}

/// Gives each value a *site*: the operation that picks the index at which it
/// is needed. A value with one site is computed there; any other is stored.
void FusionPlan::placeProducers() {
  DenseMap<Operation *, Operation *> sites;
  DenseMap<Operation *, int64_t> depths;
  auto getSiteOfOperands = [&](Operation *user) -> Operation * {
    Operation *site = sites.lookup(user);
    if (!site || rereads(user))
      return nullptr;
    return isa<ElementwiseOp>(user) ? site : user;
  };

  for (Operation &op : llvm::reverse(graph)) {
    if (op.getNumResults() == 0 || isa<LoopOp>(op))
      continue;
    Operation *site = nullptr;
    int64_t depth = 0;
    if (!op.use_empty() &&
        llvm::all_equal(llvm::map_range(op.getUsers(), getSiteOfOperands)))
      site = getSiteOfOperands(*op.user_begin());
    for (Operation *user : op.getUsers())
      depth = std::max(depth, depths.lookup(user) + 1);

    bool mayStore = !isFree(&op) && !grouped.contains(&op);
    if (mayStore && (!site || depth > maxFusedOps))
      stored.insert(op.getResult(0));
    if (isStored(op.getResult(0)) || (!site && grouped.contains(&op))) {
      site = &op;
      depth = 0;
    }
    // A pad reads its filler in one kernel, but at many places.
    sites[&op] = isAssembled(&op) ? nullptr : site;
    depths[&op] = depth;
  }
}
