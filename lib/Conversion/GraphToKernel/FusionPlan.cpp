// Decides which values of a graph are materialised, and so where kernels end.

#include "FusionPlan.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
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

static bool widensCodes(Operation *op) {
  auto cast = dyn_cast_if_present<ElementwiseOp>(op);
  return cast && cast.getFn() == Fn::Cast &&
         getElementType(cast.getOperand(0)).isInteger(8) &&
         getByteWidth(getElementType(cast)) > 1;
}

static bool widensHalves(Operation *op) {
  ElementwiseOp cast = matchFn(op->getResult(0), Fn::Cast);
  return cast && isHalf(getElementType(cast.getOperand(0))) &&
         getElementType(cast).isF32();
}

/// Whether it is a few steps of dequantising away from codes, which take a
/// quarter of the memory.
static bool isDequantizing(Operation *op, int depth = 8) {
  if (!op || depth == 0 || widensCodes(op))
    return widensCodes(op);
  auto step = dyn_cast<ElementwiseOp>(op);
  return (isView(op) ||
          (step &&
           (step.getFn() == Fn::Cast
                ? getByteWidth(getElementType(step)) == 4
                : llvm::is_contained({Fn::Sub, Fn::Mul}, step.getFn()) &&
                      step.getOperand(1).getDefiningOp<BroadcastOp>()))) &&
         isDequantizing(op->getOperand(0).getDefiningOp(), depth - 1);
}

/// An operation that is cheaper to repeat than to store.
static bool isFree(Operation *op) {
  return isView(op) || isa<IotaOp, SizesOp>(op) || isDequantizing(op);
}

bool dlc::updatesVariable(Operation *op) {
  auto scatter = dyn_cast_if_present<ScatterOp>(op);
  auto assign = scatter && op->hasOneUse()
                    ? dyn_cast<AssignOp>(*op->user_begin())
                    : nullptr;
  return assign && assign.getVariable() == scatter.getInput() &&
         llvm::none_of(op->getOperands().drop_front(), [](Value operand) {
           return operand.getDefiningOp<VariableOp>();
         });
}

FusionPlan::FusionPlan(mlir::Block &graph, const FusionOptions &options)
    : options(options), graph(graph) {
  materializeRequiredValues();
  materializeFixedValues();
  findAttention();
  findDecodedWeights();
  findSharedTerms();
  // Backwards, so that a sum of two anchors goes with the one that runs last.
  for (Operation &op : llvm::reverse(graph))
    if (isAnchor(&op) && !grouped.contains(&op) && !isUnrolled(&op))
      growGroup(&op);
  materializeOperands();
  placeProducers();
}

void FusionPlan::materializeRequiredValues() {
  materialized.insert_range(graph.getArguments());
  materialized.insert_range(graph.getTerminator()->getOperands());
  DenseMap<Value, int64_t> viewsInARow;
  for (Operation &op : graph) {
    if (isa<ConstantOp, ParameterOp, VariableOp, LoopOp>(op) ||
        isAssembled(&op))
      materialized.insert_range(op.getResults());
    if (isa<AssignOp, BindOp, ConcatOp, DescendOp, LoopOp, PrintOp>(op) ||
        updatesVariable(&op))
      materialized.insert_range(op.getOperands());
    if (isa<PadOp, GatherOp, ScatterOp>(op))
      materialized.insert(op.getOperand(0));
    mlir::visitUsedValuesDefinedAbove(
        op.getRegions(),
        [&](mlir::OpOperand *use) { materialized.insert(use->get()); });

    if (!isView(&op))
      continue;
    int64_t count = viewsInARow.lookup(op.getOperand(0)) + 1;
    if (count > maxViewsInARow)
      materialized.insert(op.getResult(0));
    else
      viewsInARow[op.getResult(0)] = count;
  }
}

/// Stores the last values that are the same in every call. Those that follow
/// from constants alone are there because folding them would have cost too
/// much.
void FusionPlan::materializeFixedValues() {
  DenseSet<Value> fixed;
  auto isFixed = [&](Value value) {
    return fixed.contains(value) || value.getDefiningOp<ParameterOp>();
  };
  auto isKnown = [&](Value value) {
    return isFixed(value) || skipBroadcast(value).getDefiningOp<ConstantOp>();
  };
  for (Operation &op : graph) {
    if (op.getNumResults() == 1 && !isa<LoopOp>(op) &&
        asConstants(getShape(op.getResult(0))) &&
        llvm::any_of(op.getOperands(), isFixed) &&
        llvm::all_of(op.getOperands(), isKnown)) {
      fixed.insert(op.getResult(0));
      continue;
    }
    for (Value operand : llvm::make_filter_range(op.getOperands(), isFixed)) {
      while (isa<BroadcastOp, ReshapeOp>(operand.getDefiningOp()) ||
             widensCodes(operand.getDefiningOp()))
        operand = operand.getDefiningOp()->getOperand(0);
      materialized.insert(operand);
    }
  }
}

/// Finds the matmuls whose rhs is one matrix, computed elementwise from
/// constants of which some are bytes.
void FusionPlan::findDecodedWeights() {
  for (MatMulOp product : graph.getOps<MatMulOp>()) {
    llvm::SetVector<Operation *> tree;
    tree.insert(product.getRhs().getDefiningOp());
    bool hasCodes = false, isDecoded = true;
    for (size_t i = 0; isDecoded && i < tree.size(); ++i) {
      Operation *op = tree[i];
      if (auto constant = dyn_cast_if_present<ConstantOp>(op)) {
        hasCodes |= getElementType(constant).getIntOrFloatBitWidth() == 8;
        continue;
      }
      isDecoded = op && (isView(op) || isa<ElementwiseOp, GatherOp>(op)) &&
                  !isMaterialized(op->getResult(0)) &&
                  tree.size() < 4 * maxFusedOps;
      if (isDecoded)
        for (Value operand : op->getOperands())
          tree.insert(operand.getDefiningOp());
    }
    if (!isDecoded || !hasCodes || !getElementType(product).isF32() ||
        attentions.contains(product) || grouped.contains(product) ||
        dlc::product(getShape(skipBroadcast(product.getRhs())).drop_back(2)) !=
            1)
      continue;
    decodingProducts.insert(product);
    recomputed.insert_range(tree);
  }
}

/// The operations that make a reduction's terms from windows and broadcasts of
/// smaller tensors; or none, if any operand is as large as the terms.
static llvm::SetVector<Operation *> findExpandedTerms(ReduceOp op,
                                                      const FusionPlan &plan) {
  llvm::SetVector<Operation *> tree;
  tree.insert(op.getInput().getDefiningOp());
  for (size_t i = 0; i < tree.size(); ++i) {
    Operation *step = tree[i];
    if (isa_and_present<BroadcastOp, ReindexOp>(step))
      continue;
    if (!step || !(isa<ElementwiseOp>(step) || isView(step)) ||
        plan.isMaterialized(step->getResult(0)) || tree.size() > maxFusedOps)
      return {};
    for (Value operand : step->getOperands())
      tree.insert(operand.getDefiningOp());
  }
  tree.remove_if(llvm::IsaPred<BroadcastOp, ReindexOp>);
  return tree;
}

/// What several reductions need of such terms, as a bilateral filter's weights,
/// is never stored. Over a small window they are unrolled, and so can share it
/// in one kernel.
void FusionPlan::findSharedTerms() {
  constexpr int64_t maxUnrolledTerms = 128;
  llvm::MapVector<Operation *, llvm::SetVector<Operation *>> trees;
  DenseMap<Operation *, int64_t> sharers;
  for (ReduceOp op : graph.getOps<ReduceOp>())
    for (Operation *step : trees[op] = findExpandedTerms(op, *this))
      ++sharers[step];
  auto staysInside = [&](Operation *step) {
    return llvm::all_of(step->getUsers(), [&](Operation *user) {
      return sharers.contains(user) || trees.contains(user);
    });
  };
  auto isShared = [&](Operation *step) {
    return !isView(step) && sharers.at(step) > 1;
  };
  for (auto &[op, tree] : trees) {
    if (llvm::none_of(tree, isShared) || !llvm::all_of(tree, staysInside))
      continue;
    recomputed.insert_range(tree);
    Dim terms = 1;
    for (int64_t axis : cast<ReduceOp>(op).getAxes())
      terms *= getShape(op->getOperand(0))[axis];
    if (terms.asConstant() > 0 && terms.asConstant() <= maxUnrolledTerms)
      unrolled.insert(op);
  }
}

/// Whether a few cheap steps make it from broadcasts, as the differences of all
/// pairs of rows. That is less work than reading it, and needs no memory.
static bool isExpansion(Operation *op, int64_t &budget) {
  auto elementwise = dyn_cast_if_present<ElementwiseOp>(op);
  if (!elementwise)
    return isa_and_present<BroadcastOp>(op);
  // Masks are such too.
  Type type = getElementType(op->getOperands().back());
  return --budget >= 0 &&
         (type.isFloat() || type.isInteger(1) || type.isInteger(64)) &&
         (isComparison(elementwise.getFn()) ||
          llvm::is_contained({Fn::Neg, Fn::Abs, Fn::Add, Fn::Sub, Fn::Mul,
                              Fn::Max, Fn::Min, Fn::And, Fn::Or, Fn::Xor,
                              Fn::Select},
                             elementwise.getFn())) &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return isExpansion(operand.getDefiningOp(), budget);
         });
}

/// Whether a kernel can go through this view and still move whole vectors.
static bool keepsRows(Operation *op) {
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return transpose.getPermutation().back() ==
           transpose.getType().getRank() - 1;
  return isa<ReshapeOp>(op);
}

/// A mask is quadratic in the length, and what it follows from only linear. But
/// a bias that was made with its heads last is transposed just once.
void FusionPlan::recomputeMasks(const Attention &attention) {
  auto storeTransposed = [&](Value bias) {
    while (isa_and_present<BroadcastOp, ReshapeOp>(bias.getDefiningOp()))
      bias = bias.getDefiningOp()->getOperand(0);
    if (auto transpose = bias.getDefiningOp<TransposeOp>();
        transpose && !keepsRows(transpose))
      materialized.insert(bias);
  };
  for (Operation *member : attention.members) {
    for (Value operand : member->getOperands()) {
      if (isa<ElementwiseOp>(member))
        storeTransposed(operand);
      SmallVector<Value> steps = {skipBroadcast(operand)};
      if (int64_t budget = 12;
          !isExpansion(steps.front().getDefiningOp(), budget))
        continue;
      while (!steps.empty()) {
        storeTransposed(steps.back());
        if (auto step = steps.pop_back_val().getDefiningOp<ElementwiseOp>();
            step && recomputed.insert(step).second)
          llvm::append_range(steps, step.getInputs());
      }
    }
  }
}

void FusionPlan::findAttention() {
  for (MatMulOp product : graph.getOps<MatMulOp>()) {
    std::optional<Attention> attention = Attention::match(product, options);
    if (!attention || llvm::any_of(attention->members, [&](Operation *op) {
          return isMaterialized(op->getResult(0)) || grouped.contains(op) ||
                 attentions.contains(op);
        }))
      continue;
    grouped.insert_range(attention->members);
    attentions[product] = *attention;
    recomputeMasks(*attention);
  }
}

/// A contraction reads its operands from memory, through any views. Dot
/// instructions take neighbouring codes of the lhs, so its rows must be whole.
void FusionPlan::materializeOperands() {
  DenseSet<Operation *> attending;
  for (auto &[product, attention] : attentions)
    attending.insert_range(ArrayRef{product, attention.scores.getOperation()});
  for (Operation &op : graph) {
    if (!isa<MatMulOp, ConvOp>(op))
      continue;
    for (Value operand : op.getOperands()
                             .drop_front(attentions.count(&op))
                             .drop_back(decodesWeights(&op))) {
      bool isLhs = operand == op.getOperand(0);
      auto readsThrough = [&](Operation *source) {
        if (isLhs && isa<TransposeOp>(source) &&
            getElementType(operand).isInteger(8))
          return keepsRows(source);
        if (!isLhs && attending.contains(&op) && widensHalves(source))
          return true;
        return isView(source) ||
               (widensCodes(source) && getElementType(operand).isInteger());
      };
      while (!isMaterialized(operand) &&
             readsThrough(operand.getDefiningOp())) {
        recomputed.insert(operand.getDefiningOp());
        operand = operand.getDefiningOp()->getOperand(0);
      }
      materialized.insert(operand);
    }
  }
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
    if (isOnlyLiveValue &&
        (!isDequantizing(op) || isMaterialized(op->getResult(0))))
      length = members.size();
    if (isMaterialized(op->getResult(0)) || op->use_empty())
      break;

    waiting.insert(op->user_begin(), op->user_end());
    op = waiting.extract(waiting.begin()).value();
    if (grouped.contains(op) || !(isa<ElementwiseOp>(op) || keepsRows(op)))
      break;
  }

  members.truncate(length);
  grouped.insert_range(members);
  Value root = members.back()->getResult(0);
  materialized.insert(root);
  groups[root] = {anchor, llvm::filter_to_vector<2>(members, isView)};
}

/// Whether the user reads an element of its operand more than once.
static bool rereads(Operation *user) {
  if (auto pool = dyn_cast<PoolOp>(user))
    return llvm::any_of(
        llvm::zip(pool.getWindow(), pool.getStrides()),
        [](auto axis) { return std::get<0>(axis) > std::get<1>(axis); });
  if (auto gather = dyn_cast<GatherOp>(user))
    return !llvm::is_contained({Dim(1), gather.getType().getNumElements()},
                               product(getShape(gather.getIndices().front())));
  // A single value is cheap to recompute, and as a kernel would be all
  // overhead.
  return isa<BroadcastOp, ReindexOp>(user) &&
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

    int64_t budget = 12;
    bool mayMaterialize =
        !isFree(&op) && !grouped.contains(&op) && !recomputed.contains(&op) &&
        (llvm::any_of(op.getUsers(), rereads) || !isExpansion(&op, budget));
    if (mayMaterialize && (!site || depth > maxFusedOps))
      materialized.insert(op.getResult(0));
    if (isMaterialized(op.getResult(0)) || (!site && grouped.contains(&op))) {
      site = &op;
      depth = 0;
    }
    // A pad reads its filler in one kernel, but at many places.
    sites[&op] = isAssembled(&op) ? nullptr : site;
    depths[&op] = depth;
  }
}
