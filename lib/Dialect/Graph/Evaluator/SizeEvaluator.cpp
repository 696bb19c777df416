// Works out the small tensors that follow from constants and sizes alone. What
// follows from constants goes to the ordinary evaluator.

#include "dlc/Dialect/Graph/Evaluator/SizeEvaluator.h"
#include "Formulas.h"
#include "Primitives.h"
#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"

#include <numeric>

using namespace dlc;
using namespace dlc::graph;

std::optional<Shape> SizeEvaluator::getDims(Value value) {
  demand(value);
  std::optional<Formulas> formulas = getFormulas(value);
  if (!formulas)
    return std::nullopt;
  Shape dims;
  for (const Formula &formula : *formulas) {
    if (formula.denominator != 1)
      return std::nullopt;
    dims.push_back(formula.numerator);
  }
  return dims;
}

std::optional<SmallVector<double>> SizeEvaluator::getNumbers(Value value) {
  const auto *tensor = std::get_if<Tensor>(&demand(value));
  if (!tensor)
    return std::nullopt;
  SmallVector<double> numbers;
  for (int64_t i : llvm::seq(tensor->getNumElements()))
    numbers.push_back(tensor->getAsDouble(i));
  return numbers;
}

static SmallVector<int64_t> getStaticShape(Value value) {
  return llvm::map_to_vector(getShape(value),
                             std::mem_fn(&Dim::getConstantTerm));
}

/// Whether `op` has a static shape, and is small enough to be worth working
/// out.
static bool isCandidate(Operation *op) {
  if (isa<LoopOp, ParameterOp, VariableOp, IsTrainingOp, DetachOp, GradientOp,
          ReindexOp>(op))
    return false;
  constexpr uint64_t maxElements = 1 << 22;
  uint64_t count = 1;
  for (const Dim &size : getShape(op->getResult(0))) {
    if (!size.isConstant())
      return false;
    count = llvm::SaturatingMultiply<uint64_t>(count, size.getConstantTerm());
  }
  return count <= maxElements &&
         (isa<SizesOp>(op) || asConstants(getSymbolicAttribute(op)));
}

const SizeEvaluator::Contents &SizeEvaluator::demand(Value value) {
  // A chain of operations can be longer than the call stack is deep.
  SmallVector<Value> stack{value};
  while (!known.contains(value)) {
    Value next = stack.back();
    Operation *op = next.getDefiningOp();
    Contents contents;
    if (op && isCandidate(op)) {
      auto missing = llvm::find_if(op->getOperands(), [&](Value operand) {
        return !known.contains(operand) ||
               std::holds_alternative<Unknown>(known.at(operand));
      });
      if (missing == op->operand_end()) {
        contents = compute(op);
      } else if (!known.contains(*missing)) {
        stack.push_back(*missing);
        continue;
      }
    }
    known.try_emplace(stack.pop_back_val(), std::move(contents));
  }
  return known.at(value);
}

Shape SizeEvaluator::getOrBindDims(Value value, GraphBuilder &builder) {
  if (getTensorType(value).getNumElements() == 0)
    return {};
  constexpr int maxDepth = 12;
  bind(value, builder, maxDepth);
  return *getDims(value);
}

/// The operands whose elements are all that `op` gives, if they are few.
static ValueRange getSources(Operation *op) {
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  bool keepsElements =
      elementwise ? elementwise.getFn() == Fn::Cast &&
                        elementwise.getType().getElementType().isInteger(64)
                  : isa<ReshapeOp, BroadcastOp, SliceOp, ConcatOp>(op);
  bool areFewIntegers = llvm::all_of(op->getOperands(), [](Value operand) {
    constexpr int64_t few = 32;
    Type type = getElementType(operand);
    return (type.isSignlessInteger(64) || type.isSignlessInteger(32)) &&
           getTensorType(operand).getNumElements().asConstant().value_or(
               few + 1) <= few &&
           asConstants(getShape(operand));
  });
  return keepsElements && areFewIntegers && isCandidate(op) ? op->getOperands()
                                                            : ValueRange();
}

void SizeEvaluator::bind(Value value, GraphBuilder &builder, int depth) {
  if (getDims(value))
    return;
  if (Operation *op = value.getDefiningOp();
      op && depth > 0 && !getSources(op).empty()) {
    for (Value source : getSources(op))
      bind(source, builder, depth - 1);
    Contents contents = compute(op);
    known[value] = std::move(contents);
    if (getDims(value))
      return;
  }

  // The names are then valid wherever the value is.
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(value);
  Type type = getElementType(value);
  Formulas formulas;
  for (const Dim &name : builder.bindClamped(
           value, type.isInteger(64) ||
                      !(type.isInteger(1) || type.isUnsignedInteger())))
    formulas.push_back({name});
  known[value] = std::move(formulas);
}

static Tensor toTensor(ArrayRef<Formula> constants, Value value) {
  Tensor tensor(getElementType(value), getStaticShape(value));
  withElementType(tensor.getElementType(), [&]<typename T>(T) {
    for (auto [element, formula] :
         llvm::zip_equal(tensor.getMutableElements<T>(), constants))
      element =
          static_cast<T>(static_cast<T>(formula.numerator.getConstantTerm()) /
                         static_cast<T>(formula.denominator));
  });
  return tensor;
}

SizeEvaluator::Contents SizeEvaluator::compute(Operation *op) {
  auto tensors = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return std::get_if<Tensor>(&known.at(operand));
  });
  if (!isa<SizesOp>(op) && !llvm::is_contained(tensors, nullptr)) {
    FailureOr<Tensor> result = evaluate(op, tensors);
    anyFailure |= failed(result);
    return failed(result) ? Contents() : Contents(std::move(*result));
  }

  std::optional<Formulas> formulas = computeFormulas(op);
  if (!formulas)
    return Unknown();
  if (llvm::all_of(*formulas, [](const Formula &formula) {
        return formula.numerator.isConstant();
      }))
    return toTensor(*formulas, op->getResult(0));
  return std::move(*formulas);
}

std::optional<SizeEvaluator::Formulas> SizeEvaluator::getFormulas(Value value) {
  const Contents &contents = known.at(value);
  if (const auto *formulas = std::get_if<Formulas>(&contents))
    return *formulas;
  const auto *tensor = std::get_if<Tensor>(&contents);
  if (!tensor)
    return std::nullopt;

  Formulas formulas;
  for (int64_t i : llvm::seq(tensor->getNumElements())) {
    std::optional<Formula> formula =
        tensor->getElementType().isSignlessInteger(64)
            ? Formula{tensor->getElements<int64_t>()[i]}
            : toFormula(tensor->getAsDouble(i));
    if (!formula)
      return std::nullopt;
    formulas.push_back(*formula);
  }
  return formulas;
}

std::optional<SizeEvaluator::Formulas>
SizeEvaluator::computeFormulas(Operation *op) {
  if (auto sizes = dyn_cast<SizesOp>(op)) {
    Formulas formulas;
    for (const Dim &dim : sizes.getValues())
      formulas.push_back({dim});
    return formulas;
  }
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return computeElementwise(elementwise);
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return computeReduction(reduce);
  if (isa<ReshapeOp, BroadcastOp, TransposeOp, SliceOp, PadOp, ConcatOp,
          GatherOp>(op))
    return computeMovement(op);
  return std::nullopt;
}

std::optional<SizeEvaluator::Formulas>
SizeEvaluator::computeElementwise(ElementwiseOp op) {
  SmallVector<Formulas> inputs;
  for (Value input : op.getInputs()) {
    std::optional<Formulas> formulas = getFormulas(input);
    if (!formulas)
      return std::nullopt;
    inputs.push_back(std::move(*formulas));
  }
  Formulas results;
  for (size_t i : llvm::seq(inputs.front().size())) {
    std::optional<Formula> result = applyFormula(
        op.getFn(),
        llvm::map_to_vector(inputs, [&](const Formulas &x) { return x[i]; }),
        op.getType().getElementType());
    if (!result)
      return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

std::optional<SizeEvaluator::Formulas>
SizeEvaluator::computeReduction(ReduceOp op) {
  // The input has an element that is not constant, so no total is empty.
  const auto &input = std::get<Formulas>(known.at(op.getInput()));
  SmallVector<int64_t> shape = getStaticShape(op.getInput());
  Formulas totals;
  bool isKnown = true;
  forEachPosition(
      shape, Layout::rowMajor(shape), Layout::repeating(getStaticShape(op)),
      [&](int64_t from, int64_t to) {
        if (to == std::ssize(totals))
          return totals.push_back(input[from]);
        std::optional<Formula> total =
            applyFormula(getFn(op.getCombiner()), {totals[to], input[from]},
                         op.getType().getElementType());
        isKnown &= total.has_value();
        totals[to] = total.value_or(Formula());
      });
  return isKnown ? std::optional(totals) : std::nullopt;
}

/// Numbers the elements, and lets the ordinary evaluator move the numbers.
std::optional<SizeEvaluator::Formulas>
SizeEvaluator::computeMovement(Operation *op) {
  Type i64 = mlir::IntegerType::get(op->getContext(), 64);
  Formulas numbered;
  std::vector<Tensor> operands;
  for (auto [position, operand] : llvm::enumerate(op->getOperands())) {
    if (isa<GatherOp>(op) && position > 0) {
      const auto *indices = std::get_if<Tensor>(&known.at(operand));
      if (!indices)
        return std::nullopt;
      operands.push_back(indices->clone());
      continue;
    }
    std::optional<Formulas> formulas = getFormulas(operand);
    if (!formulas)
      return std::nullopt;
    auto numbers = operands.emplace_back(i64, getStaticShape(operand))
                       .getMutableElements<int64_t>();
    std::iota(numbers.begin(), numbers.end(), std::ssize(numbered));
    llvm::append_range(numbered, *formulas);
  }

  FailureOr<Tensor> moved = evaluateAs(
      i64, op, llvm::to_vector(llvm::make_pointer_range(operands)), {});
  anyFailure |= failed(moved);
  if (failed(moved))
    return std::nullopt;
  Formulas results;
  for (int64_t number : moved->getElements<int64_t>())
    results.push_back(numbered[number]);
  return results;
}
