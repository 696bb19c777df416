// Builds one function out of objects. It converts between their kinds, and
// reports a mistake at the place in the user's file that led to it.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_EMITTER_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_EMITTER_H

#include "Session.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Frontend/Limits.h"

namespace dlc::lang {

using graph::Expr;
using graph::Fn;

class Emitter : public graph::GraphBuilder {
public:
  Emitter(Session &session, mlir::func::FuncOp function);

  bool isSettingUp() const { return function == session.setUp; }
  Value addInput(StringRef name, graph::TensorType type);

  //===--------------------------------------------------------------------===//
  // Places and errors
  //===--------------------------------------------------------------------===//

  /// While it lasts, errors and operations are at this place.
  class At {
  public:
    At(Emitter &b, Place place);
    ~At();

  private:
    Emitter &b;
    Place outer;
    Location outerLoc;
  };

  [[noreturn]] void refuse(const Twine &message, ArrayRef<Note> notes = {});
  [[noreturn]] void refuseAt(Place place, const Twine &message,
                             ArrayRef<Note> notes = {});
  /// For what no later statement could do either.
  [[noreturn]] void giveUp(const Twine &message);
  /// The innermost place in a file of the user's.
  Place getUserPlace() const;

  struct Call {
    Place place;
    std::string callee;
  };
  /// From the outermost in.
  std::vector<Call> calls;
  /// The name of the innermost instance that is being called.
  StringRef layer;

  //===--------------------------------------------------------------------===//
  // Conversions
  //===--------------------------------------------------------------------===//

  Array toArray(const Object &object);
  /// Not an element, and `f32` or `i64` if it was weak.
  Value toTensor(const Object &object);
  /// Gives a weak array this element type.
  Value adapt(const Array &array, Type elementType);
  Value settle(const Array &array);
  /// Whether it is a tensor that only a call can compute.
  bool isData(const Object &object) const {
    return object.is<Array, Weight *>() && !isSettingUp();
  }
  /// An `i64` scalar.
  Expr toWhole(const Object &object);
  /// A scalar tensor gets a name for its value. One that is too large for a
  /// name fails the call, unless it `isBound` of a slice.
  Dim toDim(const Object &object, bool isBound = false);
  int64_t toInteger(const Object &object);
  SmallVector<int64_t> toIntegers(const Object &object);
  int64_t toAxis(const Object &object, int64_t rank);
  double toNumber(const Object &object);
  /// Requires that no size is negative.
  Shape toShape(const Object &object);
  /// 0 or 1.
  Dim toCondition(const Object &object);
  bool toFlag(const Object &object);
  Objects toItems(const Object &object);

  template <typename T>
  const T &expect(const Object &object, StringRef what) {
    if (!object.is<T>())
      refuse("expected " + what + ", not " + describe(object));
    return object.get<T>();
  }

  /// The value of a scalar that follows from constants.
  Object fold(Value scalar);

  //===--------------------------------------------------------------------===//
  // Sizes
  //===--------------------------------------------------------------------===//

  /// Whether it is a polynomial in the sizes of the inputs.
  bool isPlain(const Dim &size) const;
  /// Two plain sizes agree only if they are the same. For any others that may,
  /// the call has to check.
  bool mayAgree(ArrayRef<Dim> lhs, ArrayRef<Dim> rhs) const;
  /// Broadcasts them all to one shape, or is false.
  bool broadcastTogether(llvm::MutableArrayRef<Value> values);
  /// Null if it cannot be broadcast to that.
  Value fit(Value value, ArrayRef<Dim> shape);
  /// Knows how far indices and the counters of loops run.
  bool proves(const Dim &lhs, const Dim &rhs) const;
  /// Requires `lhs <= rhs`.
  void bound(const Dim &lhs, const Dim &rhs, const Twine &message);
  Truth isAtMost(const Dim &lhs, const Dim &rhs) const;

  struct Index {
    unsigned id;
    StringRef name;
    Dim extent;
  };
  /// The axes of an element. A new index goes in front, so that an element
  /// from before it still broadcasts.
  SmallVector<Index> indices;
  unsigned indicesMade = 0;
  int64_t findAxis(unsigned id) const;

  //===--------------------------------------------------------------------===//
  // Weights
  //===--------------------------------------------------------------------===//

  /// As the call finds it.
  Value getVariable(Weight *weight);
  Value read(Weight *weight);
  void write(Weight *weight, Value value);

  llvm::MapVector<Weight *, Value> variables;
  llvm::MapVector<Weight *, Value> written;
  /// The outputs of the caches, by their instances.
  llvm::MapVector<Scope *, Value> presents;
  bool isInTrainingForm = false;

  Session &session;
  mlir::func::FuncOp function;

private:
  Expr emitFormula(const Dim &formula);
  Value capture(Value value);

  Limiter limiter{[this](const Twine &message) { giveUp(message); }};
  Place place;
  DenseMap<Value, Value> captured;
};

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_EMITTER_H
