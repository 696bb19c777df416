// Lowers a program by running it. Numbers, lists, models and calls are worked
// out on the way, and each operation on tensors leaves its primitives in the
// graph. So a generic function is checked with the shapes of each call, and the
// graph has no calls. A condition or a loop that depends on sizes or data
// becomes a `graph.loop`.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_INTERPRETER_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_INTERPRETER_H

#include "Emitter.h"
#include "Sema/Checker.h"

namespace dlc::lang {

struct Argument : ArgumentLabel {
  Object value;
};
using Arguments = std::vector<Argument>;

class Interpreter {
public:
  Interpreter(Session &session, mlir::func::FuncOp function)
      : b(session, function), session(session) {}

  /// Runs its top-level statements.
  Scope *runFile(const File &file, Scope *parent);
  Object evaluateIn(Scope *names, const Expression &expression);
  Object call(const Object &callee, const Arguments &arguments, Place place);
  /// Adds an input to the function for each parameter that needs one after
  /// `arguments`, and adds those to them.
  void declareInputs(const Callable &callee, Arguments &arguments);

  Emitter b;

private:
  friend class RangeInference;
  friend class RunTimeLoop;

  // Expressions.cpp
  Object evaluate(const Expression &expression);
  Object evaluateUnchecked(const Expression &expression);
  Object evaluateName(const Expression &name);
  Object evaluateLiteral(const Expression &literal);
  Object evaluateBinary(const Expression &expression);
  Object evaluateConditional(const Expression &expression);
  Object evaluateComprehension(const Expression &expression);
  Object evaluateSlice(const Expression &slice);
  Object evaluateCall(const Expression &expression);
  Object getMember(const Object &owner, StringRef name);
  Objects evaluateItems(ArrayRef<Expression> items);
  Dim evaluateCondition(const Expression &condition);

  // Calls.cpp
  Object callDefinition(const Callable &callee, const Arguments &arguments,
                        Place place);
  Object callInstance(Scope *instance, const Arguments &arguments, Place place);
  SmallVector<Place> bindArguments(const Definition &callee,
                                   const Arguments &arguments, Place place);
  Object getNamedResults();
  Object checkResults(const Object &returned, Place place);

  // Types.cpp
  bool isUnbound(const Expression &size) const;
  void bindTypeNames(const Expression &type, const Object &actual);
  Object conformToType(const Parameter &parameter, const Object &actual,
                       Place place, const Twine &subject);
  Type evaluateElementType(const Expression &type);
  Value declareInput(const Parameter &parameter);

  // Statements.cpp
  /// The statements that follow a block, from the innermost out.
  struct Rest {
    ArrayRef<Statement> statements;
    const Rest *next;
  };
  /// What the function returns, if it does.
  using Outcome = std::optional<Object>;
  Outcome execute(ArrayRef<Statement> block, const Rest *rest = nullptr);
  Outcome execute(const Statement &statement, const Rest &rest);
  void execute(const Assignment &assignment);
  void execute(const Assert &check);
  void assign(const Expression &target, const Object &value);
  Object combine(const Assignment &assignment, const Object &old);
  void update(const Assignment &assignment);
  bool collect(const Assignment &assignment);

  // Branches.cpp
  Outcome execute(const If &choice, const Rest &rest);
  /// All that a block of statements can change.
  struct State {
    Scope::Variables variables;
    llvm::MapVector<Weight *, Value> written;
  };
  State save() const { return {scope->variables, b.written}; }
  void restore(const State &state) {
    scope->variables = state.variables;
    b.written = state.written;
  }

  // Loops.cpp
  void execute(const Loop &loop);
  void unroll(const Loop &loop, const Object &source);
  void keepRows(const Object &source, StringRef name, Value rows);
  /// The rows that the innermost loop collects.
  struct Collector {
    const Loop *loop;
    /// Of a loop that is unrolled.
    size_t step = 0;
    llvm::MapVector<StringRef, SmallVector<Value>> rows;
  };

  // IndexNotation.cpp
  Object evaluateReduction(const Expression &reduction);
  Object evaluateIndexed(const Assignment &assignment);
  Value expand(ArrayRef<Expression> binders, const Expression &term,
               StringRef result = "");
  std::optional<Dim> getDeclaredSize(StringRef result, size_t axis);

  /// What belongs to one call.
  struct Frame {
    const Definition *definition = nullptr;
    /// The targets of the enclosing loops.
    SmallVector<StringRef, 2> counters;
    Collector *collector = nullptr;
    /// What has been evaluated ahead, for the ranges of indices.
    DenseMap<const Expression *, Object> *evaluated = nullptr;
  };

  Session &session;
  Scope *scope = nullptr;
  Frame frame;
  int depth = 0;
};

bool containsReturn(ArrayRef<Statement> block);

/// The numbers and tensors in nested lists. False if anything else is there.
bool flatten(const Object &object, Objects &leaves);
/// The same lists, around the first of other leaves, which it uses up.
Object rebuild(const Object &object, ArrayRef<Object> &leaves);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_INTERPRETER_H
