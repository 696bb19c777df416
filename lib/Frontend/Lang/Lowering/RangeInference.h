// Finds how far indices run, in the manner of Tensor Comprehensions (Vasilache
// and others, 2018). An index runs as far as it can while the subscripts stay
// in bounds in which it is the only one still open. So in
//
//     out[i] = sum[k](x[i + k] * w[k])
//
// `w[k]` settles k, and then `x[i + k]` settles i. Only affine subscripts
// count, and none within a function that the term calls.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_RANGEINFERENCE_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_RANGEINFERENCE_H

#include "Interpreter.h"

namespace dlc::lang {

class RangeInference {
public:
  explicit RangeInference(Interpreter &interpreter)
      : interpreter(interpreter), b(interpreter.b) {}

  /// `result` is the name that is assigned to, if any.
  SmallVector<Emitter::Index> infer(ArrayRef<Expression> binders,
                                    const Expression &term, StringRef result);

private:
  struct Unknown {
    StringRef name;
    unsigned id;
    std::optional<Dim> extent;
  };
  struct Use {
    const Expression *subscript;
    Dim formula;
    Dim size;
  };

  void visit(const Expression &expression);
  void visitWith(ArrayRef<Expression> binders, const Expression &term);
  void visitSubscripts(const Expression &access);
  bool isOpen(const Expression &expression) const;
  Object evaluateAhead(const Expression &expression);
  std::optional<Dim> evaluateAffine(const Expression &expression);
  void settleDirectUses(Unknown &index);
  std::optional<Dim> findLimit(const Unknown &index,
                               ArrayRef<Emitter::Index> known);

  Interpreter &interpreter;
  Emitter &b;
  /// Also those of the reductions within the term.
  SmallVector<Unknown> unknowns;
  SmallVector<Unknown> inScope;
  SmallVector<Use> uses;
};

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_RANGEINFERENCE_H
