// Lowers `if`. Where the condition is known only at run time, each side is
// built on its own, and then what either has changed becomes a result of both.

#include "Interpreter.h"
#include "Operators.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

bool lang::flatten(const Object &object, Objects &leaves) {
  if (const auto *list = object.getIf<List>())
    return llvm::all_of(
        list->get(), [&](const Object &item) { return flatten(item, leaves); });
  if (object.is<Poison>())
    throw Abandoned();
  leaves.push_back(object);
  return object.isNumeric();
}

Object lang::rebuild(const Object &object, ArrayRef<Object> &leaves) {
  if (!object.is<List>())
    return leaves.consume_front();
  Objects items;
  for (const Object &item : object.get<List>().get())
    items.push_back(rebuild(item, leaves));
  return List(std::move(items));
}

namespace {

/// Holds the operations of one side until the branch is built.
struct Side {
  mlir::Block *block = nullptr;
  SmallVector<Value> results;
};

/// Pairs what the two sides give.
class Merger {
public:
  Merger(Emitter &b, std::array<Side, 2> &sides) : b(b), sides(sides) {}

  /// Has `set` called with the merged value. False if the two cannot be one.
  bool add(const Object &first, const Object &second,
           std::function<void(Object)> set);
  void build(const Dim &condition);

private:
  template <typename Build>
  auto within(Side &side, Build build) {
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(side.block->getTerminator());
    return build();
  }

  Emitter &b;
  std::array<Side, 2> &sides;
  SmallVector<bool> areWeak;
  std::vector<std::pair<Object, std::function<void(Object)>>> setters;
};

} // namespace

bool Merger::add(const Object &first, const Object &second,
                 std::function<void(Object)> set) {
  if (first == second) {
    set(first);
    return true;
  }
  Objects left, right;
  if (!flatten(first, left) || !flatten(second, right) ||
      left.size() != right.size())
    return false;
  SmallVector<std::array<Array, 2>> pairs;
  for (auto leaves : llvm::zip_equal(left, right)) {
    Array x = within(sides[0], [&] { return b.toArray(std::get<0>(leaves)); });
    Array y = within(sides[1], [&] { return b.toArray(std::get<1>(leaves)); });
    // A plain number takes the other's type, and its shape if that is no
    // side's own.
    auto adaptTo = [&](Side &side, Array &own, const Array &other) {
      Type type = getElementType(other.value);
      if (!own.isWeak ||
          (getElementType(own.value).isFloat() && !type.isFloat()))
        return;
      within(side, [&] {
        own = {b.adapt(own, type), own.isElement, other.isWeak};
        if (getRank(own.value) == 0 &&
            llvm::all_of(getShape(other.value),
                         [&](const Dim &size) { return b.isPlain(size); }))
          own.value = b.broadcastTo(own.value, getShape(other.value));
      });
    };
    adaptTo(sides[0], x, y);
    adaptTo(sides[1], y, x);
    if (getElementType(x.value) != getElementType(y.value) ||
        getRank(x.value) != getRank(y.value) || x.isElement || y.isElement)
      return false;
    pairs.push_back({x, y});
  }
  for (const auto &[x, y] : pairs) {
    sides[0].results.push_back(x.value);
    sides[1].results.push_back(y.value);
    areWeak.push_back(x.isWeak);
  }
  setters.emplace_back(first, std::move(set));
  return true;
}

void Merger::build(const Dim &condition) {
  auto adopt = [&](Side &side) {
    auto &operations = side.block->getOperations();
    b.getBlock()->getOperations().splice(b.getInsertionPoint(), operations,
                                         operations.begin(),
                                         std::prev(operations.end()));
    side.block->getParentOp()->erase();
    return side.results;
  };
  Objects results;
  for (auto [result, isWeak] :
       llvm::zip_equal(b.branch(
                           condition, [&] { return adopt(sides[0]); },
                           [&] { return adopt(sides[1]); }),
                       areWeak))
    results.emplace_back(Array(result, false, isWeak));
  ArrayRef<Object> leaves = results;
  for (auto &[structure, set] : setters)
    set(rebuild(structure, leaves));
}

Interpreter::Outcome Interpreter::execute(const If &choice, const Rest &rest) {
  Dim condition = evaluateCondition(choice.condition);
  if (condition.isConstant())
    return execute(condition == 1 ? choice.then : choice.otherwise, &rest);

  // If one side returns, the rest of the function belongs to the other.
  Emitter::At at(b, choice.condition);
  bool returns =
      containsReturn(choice.then) || containsReturn(choice.otherwise);
  llvm::SaveAndRestore noRows(frame.collector,
                              static_cast<Collector *>(nullptr));
  State before = save();
  std::array<Side, 2> sides;
  std::array<State, 2> after;
  std::array<Object, 2> returned;
  for (int i : {0, 1}) {
    b.loop(1, {}, [&](const Dim &, ValueRange) {
      sides[i].block = b.getBlock();
      Outcome outcome = execute(i == 0 ? choice.then : choice.otherwise, &rest);
      for (const Rest *next = &rest; returns && next && !outcome;
           next = next->next)
        outcome = execute(next->statements, next->next);
      if (returns)
        returned[i] = outcome ? *outcome : getNamedResults();
      return SmallVector<Value>();
    });
    after[i] = save();
    restore(before);
  }

  Merger merger(b, sides);
  Outcome outcome;
  auto refuse = [&](const Twine &what, const Object &x, const Object &y) {
    b.refuse(what + " is " + describe(x) + " if this holds, and else " +
             describe(y) + "; only sizes can differ at run time");
  };
  if (returns && !merger.add(returned[0], returned[1],
                             [&](Object value) { outcome = std::move(value); }))
    refuse("the result", returned[0], returned[1]);
  for (const auto &[name, value] :
       returns ? Scope::Variables() : after[0].variables) {
    auto *other = after[1].variables.find(name);
    if (other != after[1].variables.end() &&
        !merger.add(value, other->second,
                    [this, name](Object merged) {
                      scope->variables[name] = std::move(merged);
                    }) &&
        before.variables.contains(name))
      refuse("'" + name + "'", value, other->second);
  }
  auto weights = after[0].written;
  for (const auto &entry : after[1].written)
    weights.insert(entry);
  for (Weight *weight : llvm::make_first_range(weights)) {
    auto get = [&](const State &state) {
      return Array(state.written.contains(weight) ? state.written.lookup(weight)
                                                  : b.getVariable(weight));
    };
    merger.add(get(after[0]), get(after[1]),
               [this, weight](const Object &merged) {
                 b.written[weight] = merged.get<Array>().value;
               });
  }
  merger.build(condition);
  return outcome;
}
