// Lowers `out[i, j] = ...` and `sum[k](...)`.
//
// An expression in some indices is a tensor with an axis for each, so the usual
// broadcasting computes it, and fusion sees to it that it is never stored. In
//
//     out[i, j] = sum[k](a[i, k] * b[k, j])
//
// the axes are [k, i, j]; `a[i, k]` is a view of shape [d, n, 1], and `b[k, j]`
// one of shape [d, 1, m].

#include "Contraction.h"
#include "Interpreter.h"
#include "Operators.h"
#include "RangeInference.h"
#include "Subscripts.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;
using Kind = Expression::Kind;

std::optional<Dim> Interpreter::getDeclaredSize(StringRef result, size_t axis) {
  if (!frame.definition || result.empty())
    return std::nullopt;
  for (const Parameter &declared : frame.definition->results) {
    if (declared.name != result || axis + 1 >= declared.type.operands.size() ||
        llvm::any_of(declared.type.getRest(), [](const Expression &size) {
          return size.is(Kind::Ellipsis) || size.is(Kind::Spread);
        }))
      continue;
    if (const Expression &size = declared.type[axis + 1]; !isUnbound(size))
      return b.toDim(evaluate(size));
  }
  return std::nullopt;
}

/// The term for all values of the new indices, which are its first axes. The
/// others are those of the enclosing indices.
Value Interpreter::expand(ArrayRef<Expression> binders, const Expression &term,
                          StringRef result) {
  DenseMap<const Expression *, Object> evaluated;
  llvm::SaveAndRestore caching(frame.evaluated,
                               frame.evaluated ? frame.evaluated : &evaluated);
  SmallVector<Emitter::Index> added =
      RangeInference(*this).infer(binders, term, result);

  llvm::SaveAndRestore inScope(scope, &session.addScope(scope));
  llvm::SaveAndRestore restoreIndices(b.indices);
  b.indices.insert(b.indices.begin(), added.begin(), added.end());
  for (const Emitter::Index &index : added)
    scope->variables[index.name] = Dim::index(index.id);

  Object value = evaluate(term);
  Array element = b.toArray(value);
  if (!element.isElement && getRank(element.value) != 0)
    b.refuseAt(term, "expected one element, not " + describe(value) +
                         "; give it its indices");
  Shape shape(b.indices.size() - getRank(element.value), 1);
  llvm::append_range(shape, getShape(element.value));
  for (auto [size, index] : llvm::zip(shape, added))
    size = index.extent;
  Type declared;
  if (frame.definition && element.isWeak && !result.empty())
    for (const Parameter &each : frame.definition->results)
      if (each.name == result && each.type)
        declared = evaluateElementType(each.type);
  return b.broadcastTo(declared && declared.isFloat()
                           ? b.adapt(element, declared)
                           : b.settle(element),
                       shape);
}

Object Interpreter::evaluateIndexed(const Assignment &assignment) {
  ArrayRef<Expression> binders = assignment.target.getRest();
  Value terms = expand(binders, assignment.value, assignment.target.token);
  if (product(getShape(terms).drop_front(binders.size())) != 1)
    b.refuse("a tensor cannot depend on the indices of an enclosing statement");
  return Array(b.reshape(terms, getShape(terms).take_front(binders.size())));
}

Object Interpreter::evaluateReduction(const Expression &reduction) {
  ArrayRef<Expression> binders = ArrayRef(reduction.operands).drop_back();
  int64_t reduced = std::ssize(binders);
  Value terms = expand(binders, reduction.operands.back());
  if (reduction.token == "sum" && !isStorageOnly(getElementType(terms)))
    if (Value product = contract(b, terms, reduced))
      return makeElement(b, product);

  // The library's function of that name does it.
  Object axes =
      reduced == 1 ? Object(Dim(0)) : List(b.toItems(Range{0, reduced}));
  Object total =
      call(*session.prelude->find(reduction.token),
           {{{"", reduction}, Array(terms)}, {{"axis", reduction}, axes}},
           reduction);
  return makeElement(b, b.toTensor(total));
}
