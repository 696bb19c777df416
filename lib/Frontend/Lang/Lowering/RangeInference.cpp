// Finds how far indices run.

#include "RangeInference.h"
#include "Operators.h"
#include "Subscripts.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;
using Kind = Expression::Kind;

SmallVector<Emitter::Index> RangeInference::infer(ArrayRef<Expression> binders,
                                                  const Expression &term,
                                                  StringRef result) {
  visitWith(binders, term);
  for (auto [axis, index] : llvm::enumerate(unknowns)) {
    if (!index.extent)
      settleDirectUses(index);
    if (!index.extent && axis < binders.size())
      index.extent = interpreter.getDeclaredSize(result, axis);
  }
  for (bool hasChanged = true; std::exchange(hasChanged, false);) {
    SmallVector<Emitter::Index> known = b.indices;
    for (const Unknown &index : unknowns)
      if (index.extent)
        known.push_back({index.id, index.name, *index.extent});
    for (Unknown &index : unknowns)
      if (!index.extent && (index.extent = findLimit(index, known)))
        hasChanged = true;
  }

  SmallVector<Emitter::Index> indices;
  for (const Unknown &index : ArrayRef(unknowns).take_front(binders.size())) {
    Emitter::At at(b, index.name);
    if (!index.extent)
      b.refuse("nothing says how far '" + index.name +
               "' runs; give its range, as in '" + index.name + " < n'");
    b.bound(0, *index.extent,
            "'" + index.name + "' would run over " + index.extent->str() +
                " values, which is negative");
    indices.push_back({index.id, index.name, *index.extent});
  }
  return indices;
}

//===----------------------------------------------------------------------===//
// Finding the subscripts
//===----------------------------------------------------------------------===//

void RangeInference::visitWith(ArrayRef<Expression> binders,
                               const Expression &term) {
  llvm::SaveAndRestore restoreScope(inScope);
  for (auto [position, binder] : llvm::enumerate(binders)) {
    StringRef name = binder.getIndexName();
    if (llvm::any_of(binders.take_front(position),
                     [&](const Expression &other) {
                       return other.getIndexName() == name;
                     }))
      b.refuseAt(binder, "the index '" + name + "' is declared twice");
    inScope.push_back(unknowns.emplace_back(name, b.indicesMade++));
  }
  for (auto [binder, index] : llvm::zip_equal(
           binders,
           llvm::MutableArrayRef(unknowns).take_back(binders.size()))) {
    if (!binder.is(Kind::Binary))
      continue;
    Emitter::At at(b, binder[1]);
    if (isOpen(binder[1]))
      b.refuse("a range cannot depend on an index; choose the terms with 'if', "
               "as in 'x[k] if k < i else 0'");
    index.extent = b.toDim(evaluateAhead(binder[1]));
  }
  visit(term);
}

bool RangeInference::isOpen(const Expression &expression) const {
  if (expression.is(Kind::Name))
    return std::ranges::count(inScope, expression.token, &Unknown::name) > 0;
  return llvm::any_of(expression.operands, [&](const Expression &operand) {
    return isOpen(operand);
  });
}

Object RangeInference::evaluateAhead(const Expression &expression) {
  Object value = interpreter.evaluate(expression);
  return (*interpreter.frame.evaluated)[&expression] = value;
}

void RangeInference::visit(const Expression &expression) {
  if (!isOpen(expression) || expression.is(Kind::Comprehension))
    return;
  if (expression.is(Kind::Reduction))
    return visitWith(ArrayRef(expression.operands).drop_back(),
                     expression.operands.back());
  if (expression.is(Kind::Conditional) && !isOpen(expression[1]))
    if (Object condition = evaluateAhead(expression[1]); condition.isConstant())
      return visit(expression[b.toFlag(condition) ? 0 : 2]);
  if (expression.is(Kind::Subscript) && !isOpen(expression[0]))
    visitSubscripts(expression);
  for (const Expression &operand : expression.operands)
    visit(operand);
}

void RangeInference::visitSubscripts(const Expression &access) {
  Emitter::At at(b, access);
  Value base = b.toArray(evaluateAhead(access[0])).value;
  if (std::ssize(access.getRest()) != getRank(base))
    b.refuse("an element of " + spell(base.getType()) + " takes " +
             count(getRank(base), "subscript", "subscripts"));
  for (auto [subscript, size] :
       llvm::zip_equal(access.getRest(), getShape(base)))
    if (isOpen(subscript))
      if (std::optional<Dim> formula = evaluateAffine(subscript))
        uses.push_back({&subscript, *formula, size});
}

std::optional<Dim>
RangeInference::evaluateAffine(const Expression &expression) {
  if (!isOpen(expression)) {
    Object value = evaluateAhead(expression);
    return value.is<Dim>() ? std::optional(value.get<Dim>()) : std::nullopt;
  }
  if (expression.is(Kind::Name))
    for (const Unknown &index : llvm::reverse(inScope))
      if (index.name == expression.token)
        return Dim::index(index.id);
  StringRef operation = expression.token;
  if (!(expression.is(Kind::Unary) || expression.is(Kind::Binary)) ||
      !llvm::is_contained({"+", "-", "*"}, operation))
    return std::nullopt;
  std::optional<Dim> lhs =
      expression.is(Kind::Unary) ? 0 : evaluateAffine(expression[0]);
  std::optional<Dim> rhs = evaluateAffine(expression.operands.back());
  if (!lhs || !rhs)
    return std::nullopt;
  return operation == "+"   ? *lhs + *rhs
         : operation == "-" ? *lhs - *rhs
                            : *lhs * *rhs;
}

//===----------------------------------------------------------------------===//
// Solving
//===----------------------------------------------------------------------===//

/// The axes that an index stands alone in have one size.
void RangeInference::settleDirectUses(Unknown &index) {
  const Use *first = nullptr;
  for (const Use &use : uses) {
    if (use.formula != Dim::index(index.id))
      continue;
    first = first ? first : &use;
    if (!b.mayAgree(use.size, first->size))
      b.refuseAt(*use.subscript,
                 "'" + index.name + "' runs over " + use.size.str() +
                     " here, but over " + first->size.str() + " before",
                 Note{*first->subscript, "here"});
    b.require(Relation::Eq, use.size, first->size,
              "the axes that '" + index.name + "' runs over differ");
  }
  if (!first)
    return;
  // From here on they are known to be equal.
  for (Use &use : uses)
    if (use.formula == first->formula)
      use.size = first->size;
  index.extent = findLimit(index, {});
}

std::optional<Dim> RangeInference::findLimit(const Unknown &index,
                                             ArrayRef<Emitter::Index> known) {
  std::optional<Dim> limit;
  for (const Use &use : uses) {
    std::optional<Dim> stride = use.formula.getStride(index.id);
    if (!stride || stride == 0 || usesIndices(*stride))
      continue;
    // The room that the other indices leave, at the end that this one nears.
    bool isRising = b.proves(0, *stride);
    Dim rest = substituteIndices(use.formula, {{index.id, 0}});
    std::optional<Dim> taken = findGreatest(isRising ? rest : -rest, known);
    if (!taken || usesIndices(*taken) || (!isRising && !b.proves(*stride, 0)))
      continue;
    Dim steps = isRising ? floorDiv(use.size - 1 - *taken, *stride) + 1
                         : floorDiv(-*taken, -*stride) + 1;
    limit = limit ? min(*limit, steps) : steps;
  }
  return limit;
}
