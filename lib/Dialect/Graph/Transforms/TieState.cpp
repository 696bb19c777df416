// Finds the outputs that are inputs of the next call.

#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/IR/State.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::graph {
#define GEN_PASS_DEF_TIESTATEPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;
using mlir::func::FuncOp;

namespace {
class TieStatePass : public graph::impl::TieStatePassBase<TieStatePass> {
public:
  using Base::Base;

private:
  void runOnOperation() override;
  LogicalResult tieByName(FuncOp step);
  LogicalResult storeHalves(ArrayRef<FuncOp> functions);
  void tie(StateAttr state) {
    if (llvm::none_of(states, [&](StateAttr other) {
          return other.getInput() == state.getInput() ||
                 other.getOutput() == state.getOutput();
        }))
      states.push_back(state);
  }

  SmallVector<StateAttr> states;
};
} // namespace

static mlir::OpOperand &getOutput(FuncOp function, unsigned position) {
  return function.front().getTerminator()->getOpOperand(position);
}

static void updateType(FuncOp function) {
  function.setType(mlir::FunctionType::get(
      function.getContext(), function.front().getArgumentTypes(),
      function.front().getTerminator()->getOperandTypes()));
}

//===----------------------------------------------------------------------===//
// Finding
//===----------------------------------------------------------------------===//

/// The one axis at whose end a pad adds, or -1.
static int64_t findPaddedAxis(PadOp pad) {
  auto axes = llvm::filter_to_vector(getAxesFrom(0, pad), [&](int64_t axis) {
    return getShape(pad)[axis] != getShape(pad.getInput())[axis];
  });
  return axes.size() == 1 && pad.getLow()[axes[0]] == 0 ? axes[0] : -1;
}

static StateAttr matchInPlace(mlir::OpOperand &output) {
  Operation *op = output.get().getDefiningOp();
  if (!isa_and_present<ConcatOp, ScatterOp>(op))
    return nullptr;
  Value source = op->getOperand(0);
  StateKind kind = StateKind::Overwritten;
  int64_t axis = -1;
  if (auto concat = dyn_cast<ConcatOp>(op)) {
    kind = StateKind::Appended;
    axis = concat.getAxis();
  } else if (auto pad = source.getDefiningOp<PadOp>();
             pad && pad->hasOneUse() && (axis = findPaddedAxis(pad)) >= 0) {
    kind = StateKind::Indexed;
    source = pad.getInput();
  }
  auto input = dyn_cast<mlir::BlockArgument>(source);
  if (!input || !input.hasOneUse())
    return nullptr;
  for (auto [position, size] : llvm::enumerate(getShape(input)))
    if (std::cmp_equal(position, axis) ? size.isConstant()
                                       : position > 0 && !size.isConstant())
      return nullptr;
  auto state = StateAttr::get(op->getContext(), kind, input.getArgNumber(),
                              output.getOperandNumber(), axis);
  // Rows that lie apart cannot be picked by data.
  auto picksRows = [&](Operation *user) {
    auto gather = dyn_cast<GatherOp>(user);
    auto scatter = dyn_cast<ScatterOp>(user);
    return gather ? gather.getAxis() == 0
                  : scatter && scatter.getAxis() == 0 &&
                        countBatchAxes(scatter) == 0;
  };
  return hasRowPerSequence(state, getTensorType(input)) &&
                 (picksRows(op) || llvm::any_of(op->getUsers(), picksRows))
             ? nullptr
             : state;
}

/// Whether nothing can fail once an operation has run, if risks have been
/// checked early.
static bool cannotFailAfter(Operation *op) {
  for (; op; op = op->getNextNode())
    if (isa<BindOp, LoopOp>(op))
      return false;
  return true;
}

static std::optional<unsigned> findName(mlir::ArrayAttr names, StringRef name) {
  for (auto [position, each] :
       llvm::enumerate(names.getAsValueRange<mlir::StringAttr>()))
    if (each == name)
      return position;
  return std::nullopt;
}

LogicalResult TieStatePass::tieByName(FuncOp step) {
  mlir::ArrayAttr inputs = getInputNames(step), outputs = getOutputNames(step);
  auto replace = [&](StringRef from, StringRef to) {
    std::optional<unsigned> input = findName(inputs, from),
                            output = findName(outputs, to);
    if (!input || !output)
      return false;
    Value before = step.getArgument(*input),
          after = getOutput(step, *output).get();
    if (getElementType(before) != getElementType(after) ||
        getRank(before) != getRank(after))
      return false;
    tie(StateAttr::get(&getContext(), StateKind::Replaced, *input, *output,
                       -1));
    return true;
  };
  for (StringRef pair : pairs)
    if (auto [from, to] = pair.split('='); !replace(from, to))
      return mlir::emitError(mlir::UnknownLoc::get(&getContext()))
             << "the state '" << pair
             << "' must be INPUT=OUTPUT, of one element type and rank";
  for (StringRef name : inputs.getAsValueRange<mlir::StringAttr>())
    for (StringRef past : {"past_key_values", "past"})
      if (name.starts_with(past))
        replace(name, ("present" + name.drop_front(past.size())).str());
  return success();
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

/// Repeats the pad, concat or scatter that gives `value`, on halves.
static Value redoInHalves(Value value, Value input) {
  if (value == input)
    return input;
  Operation *op = value.getDefiningOp();
  GraphBuilder b(op->getLoc(), op);
  SmallVector<Value> operands = {redoInHalves(op->getOperand(0), input)};
  for (Value operand : op->getOperands().drop_front())
    operands.push_back(getElementType(operand).isF32()
                           ? b.convert(operand, b.getF16Type())
                           : operand);
  Value halves = b.clone(*op)->getResult(0);
  halves.getDefiningOp()->setOperands(operands);
  halves.setType(TensorType::get(getShape(value), b.getF16Type()));
  return halves;
}

static void storeInHalves(FuncOp function, StateAttr state) {
  Value input = function.getArgument(state.getInput());
  mlir::OpOperand &output = getOutput(function, state.getOutput());
  GraphBuilder b(function.getLoc(), output.getOwner());
  bool isInPlace = matchInPlace(output) != nullptr;
  input.setType(TensorType::get(getShape(input), b.getF16Type()));
  Value wide = output.get();
  Value halves = isInPlace ? redoInHalves(wide, input) : input;
  b.setInsertionPointAfterValue(halves);
  Value widened = b.convert(halves, b.getF32Type());
  (isInPlace ? wide : input)
      .replaceAllUsesExcept(widened, widened.getDefiningOp());
  b.setInsertionPoint(output.getOwner());
  output.set(isInPlace ? halves : b.convert(output.get(), b.getF16Type()));
  while (isInPlace && wide != input) {
    Operation *dead = wide.getDefiningOp();
    wide = dead->getOperand(0);
    dead->erase();
  }
}

LogicalResult TieStatePass::storeHalves(ArrayRef<FuncOp> functions) {
  auto growing = llvm::filter_to_vector(states, [&](StateAttr state) {
    return state.getAxis() >= 0 &&
           getElementType(FuncOp(functions[0]).getArgument(state.getInput()))
               .isF32();
  });
  if (growing.empty())
    return mlir::emitError(mlir::UnknownLoc::get(&getContext()),
                           "the model has no KV cache of float32");
  for (FuncOp function : functions)
    for (StateAttr state : growing)
      storeInHalves(function, state);
  return success();
}

void TieStatePass::runOnOperation() {
  auto all = getOperation().getOps<FuncOp>();
  if (all.empty())
    return;
  SmallVector<FuncOp> functions = {*all.begin()};
  for (StringRef name : {firstStepName, nextStepName})
    if (auto side = getOperation().lookupSymbol<FuncOp>(name))
      functions.push_back(side);
  FuncOp step = functions.back();

  states.clear();
  bool isGuarded = false;
  for (mlir::OpOperand &output :
       step.front().getTerminator()->getOpOperands()) {
    StateAttr state = matchInPlace(output);
    if (state && state.getKind() == StateKind::Overwritten) {
      if (!std::exchange(isGuarded, true))
        checkRisksEarly(step);
      if (!cannotFailAfter(output.get().getDefiningOp()))
        state = StateAttr::get(&getContext(), StateKind::Replaced,
                               state.getInput(), state.getOutput(), -1);
    }
    if (state)
      tie(state);
  }
  if (failed(tieByName(step)) ||
      (storesHalves && failed(storeHalves(functions))))
    return signalPassFailure();
  if (states.empty())
    return;

  for (StateAttr state : states) {
    // Only the runtime calls the later side, and it keeps such a state itself.
    mlir::OpOperand &output = getOutput(step, state.getOutput());
    if (GraphBuilder b(step.getLoc(), output.getOwner());
        step.getName() == nextStepName &&
        output.get() == step.getArgument(state.getInput()))
      output.set(fill(b, getElementType(output.get()), 0,
                      Shape(getRank(output.get()), 0)));
    if (state.getAxis() < 0)
      continue;
    constexpr int64_t typicalLength = 512;
    for (auto [axis, size] :
         llvm::enumerate(getShape(step.getArgument(state.getInput()))))
      if (const Atom *name = size.asAtom())
        addTypicalSize(getOperation(), name->name,
                       std::cmp_equal(axis, state.getAxis()) ? typicalLength
                                                             : 1);
  }
  addTypicalSize(getOperation(), getSkippedLogits().asAtom()->name, 0);
  llvm::sort(states, [](StateAttr lhs, StateAttr rhs) {
    return lhs.getOutput() < rhs.getOutput();
  });
  for (FuncOp function : functions) {
    updateType(function);
    function->setAttr(
        statesAttrName,
        mlir::ArrayAttr::get(&getContext(),
                             llvm::to_vector_of<Attribute>(states)));
  }
}
