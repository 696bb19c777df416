// What an expression stands for while it is lowered. Only an Array is left at
// run time; all else is worked out by the compiler.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_OBJECT_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_OBJECT_H

#include "Syntax/Syntax.h"
#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "dlc/Frontend/Options.h"
#include "llvm/ADT/MapVector.h"

namespace dlc {
class ONNXLayer;
} // namespace dlc

namespace dlc::lang {

struct Object;
struct Scope;
struct Weight;
using Objects = std::vector<Object>;

struct None {
  bool operator==(const None &) const = default;
};

/// The value of what could not be lowered, whose uses are not errors too.
struct Poison {
  bool operator==(const Poison &) const = default;
};

struct Ellipsis {
  bool operator==(const Ellipsis &) const = default;
};

/// A condition on sizes.
struct Truth {
  bool operator==(const Truth &) const = default;
  /// 0 or 1.
  Dim formula;
};

struct Array {
  Array(Value value, bool isElement = false, bool isWeak = false)
      : value(value), isElement(isElement), isWeak(isWeak) {}
  bool operator==(const Array &) const = default;

  Value value;
  /// A scalar that depends on indices. The tensor has an axis for each of them.
  bool isElement;
  /// Follows from plain numbers, and so takes the type of what it meets. Until
  /// then it is `i64` or `f64`.
  bool isWeak;
};

class List {
public:
  List(Objects items);
  ArrayRef<Object> get() const;
  bool operator==(const List &other) const;
  /// These two look into the lists that it holds.
  int64_t getDepth() const { return depth; }
  int64_t countLeaves() const { return leaves; }

private:
  std::shared_ptr<const Objects> items;
  int64_t depth = 1;
  int64_t leaves = 0;
};

struct Range {
  bool operator==(const Range &) const = default;
  Dim start, count;
  int64_t step = 1;
  /// Unless null, an `i64` scalar that is added to each number. Data may be too
  /// large for a formula.
  Value base;
};

struct Slice {
  bool operator==(const Slice &) const = default;
  std::optional<Dim> start, stop;
  int64_t step = 1;
};

/// A function or a model, with the names around it.
struct Callable {
  bool operator==(const Callable &) const = default;
  const Definition *definition;
  Scope *scope;
};

/// A Dim is a whole number, a Type an element type, and a Scope a module or an
/// instance of a model.
struct Object
    : std::variant<None, Poison, Ellipsis, Truth, Dim, double, StringRef, Type,
                   Array, List, Range, Slice, Callable, Scope *, Weight *> {
  using variant::variant;

  template <typename... Ts>
  bool is() const {
    return (std::holds_alternative<Ts>(*this) || ...);
  }
  template <typename T>
  const T *getIf() const {
    return std::get_if<T>(this);
  }
  template <typename T>
  const T &get() const {
    return std::get<T>(*this);
  }
  /// Whether it is a number or a truth that is known now.
  bool isConstant() const;
  bool isNumeric() const { return is<Truth, Dim, double, Array, Weight *>(); }
};

inline List::List(Objects items)
    : items(std::make_shared<const Objects>(std::move(items))) {
  for (const Object &item : *this->items) {
    const auto *inner = item.getIf<List>();
    depth = std::max(depth, inner ? inner->depth + 1 : 1);
    leaves += inner ? std::max<int64_t>(inner->leaves, 1) : 1;
  }
}
inline ArrayRef<Object> List::get() const { return *items; }
inline bool List::operator==(const List &other) const {
  return items == other.items || *items == *other.items;
}

inline List makeList(ArrayRef<Dim> sizes) {
  return Objects(sizes.begin(), sizes.end());
}

/// A parameter or a state.
struct Weight {
  /// In the function that sets the program up.
  Value initial;
  Place place;
  bool isState = false;
  bool isFrozen = false;
  /// By `:=`, in any function.
  bool isChanged = false;
  std::string name;
  /// Why it must not be used, if a file should have had it.
  std::optional<Note> absence;

  /// The rest is for those of an ONNX model. Whether nothing has said that it
  /// is learnt, nor that it is fixed.
  bool isUnclear = false;
  /// A file of weights may lack it, since it may be a mere constant.
  bool isOptional = false;
  /// Why it must not be trained.
  StringRef damage;
};

struct Scope {
  using Variables = llvm::MapVector<StringRef, Object>;

  const Object *findOwn(StringRef name) const {
    const auto *found = variables.find(name);
    return found == variables.end() ? nullptr : &found->second;
  }
  const Object *find(StringRef name) const {
    const Object *own = findOwn(name);
    return own || !parent ? own : parent->find(name);
  }

  Scope *parent = nullptr;
  Variables variables;

  /// The rest is for an instance: the name of its model, and its own.
  StringRef model;
  std::string name;
  /// Whether it has weights, and all are frozen.
  bool isFrozen = false;
  /// If so, its variables are the weights of that.
  std::shared_ptr<ONNXLayer> imported;
};

/// As in "f32[batch, 10]".
std::string spell(Type type);
/// As a message shows it.
std::string describe(const Object &object);

bool usesIndices(const Dim &formula);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_OBJECT_H
