// Lowers `for` and `while`.
//
// What a loop carries shows only once its body has run. So the body is built as
// a draft, and again for as long as it changes something new, or turns a plain
// number into a tensor.

#include "Interpreter.h"
#include "Subscripts.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;
using Kind = Expression::Kind;

namespace dlc::lang {

class RunTimeLoop {
public:
  RunTimeLoop(Interpreter &interpreter, const Loop &loop, Object source)
      : interpreter(interpreter), b(interpreter.b), loop(loop),
        source(std::move(source)), before(interpreter.save()) {}

  void build(const Dim &steps);

private:
  struct Leaf {
    TensorType type;
    bool isWeak;
  };
  /// A variable, or else a weight.
  struct Carried {
    StringRef name;
    Weight *weight;
    Object initial;
    SmallVector<Leaf> leaves;
  };

  SmallVector<Value> buildBody(const Dim &step, ValueRange arguments);
  void carry(StringRef name, Weight *weight, const Object &initial);
  void widen(const Carried &carried, Leaf &leaf, const Array &next);
  Value convert(const Object &value, const Leaf &leaf);
  void assignAll(ValueRange values);

  Interpreter &interpreter;
  Emitter &b;
  const Loop &loop;
  Object source;
  Interpreter::State before;
  Interpreter::Collector collector;
  std::vector<Carried> carried;
  bool isSettled = false;
};

} // namespace dlc::lang

void Interpreter::execute(const Loop &loop) {
  Emitter::At at(b, {loop.keyword, loop.source.extent});
  Object source = loop.target ? evaluate(loop.source) : None();
  llvm::SaveAndRestore restoreCounters(frame.counters);
  frame.counters.push_back(loop.target.token);
  if (source.is<List>() || b.isSettingUp())
    return unroll(loop, source);

  Dim steps;
  if (!loop.target) {
    steps = evaluateCondition(loop.source) * maxBoundSize;
  } else if (source.is<Range>()) {
    steps = source.get<Range>().count;
  } else {
    if (!source.is<Array, Weight *>() || getRank(b.toTensor(source)) == 0)
      b.refuse("cannot loop over " + describe(source) +
               "; a loop takes a range, a list or a tensor");
    source = Array(b.toTensor(source));
    steps = getShape(source.get<Array>().value).front();
  }
  RunTimeLoop(*this, loop, source).build(steps);
}

void Interpreter::unroll(const Loop &loop, const Object &source) {
  Collector collector{&loop};
  llvm::SaveAndRestore collecting(frame.collector, &collector);
  Objects items = loop.target ? b.toItems(source) : Objects();
  int errors = session.sources.getErrorCount();
  for (size_t i = 0;
       loop.target ? i < items.size() : evaluateCondition(loop.source) == 1;
       ++i) {
    if (loop.target)
      assign(loop.target, items[i]);
    collector.step = i;
    execute(loop.body);
    if (session.sources.getErrorCount() > errors)
      throw Abandoned();
    if (loop.exit && b.toFlag(evaluate(loop.exit)))
      break;
  }
  for (auto &[name, rows] : collector.rows)
    keepRows(source, name, b.toTensor(List(Objects(rows.begin(), rows.end()))));
}

//===----------------------------------------------------------------------===//
// Collecting rows
//===----------------------------------------------------------------------===//

/// Takes `rows[t] = ...`, if `t` is the loop's counter and `rows` is new.
bool Interpreter::collect(const Assignment &assignment) {
  const Expression &target = assignment.target;
  if (!target.is(Kind::Subscript) || assignment.operation != "=" ||
      scope->findOwn(target.token))
    return false;
  for (const Expression &index : target.getRest()) {
    if (!index.is(Kind::Name) ||
        !llvm::is_contained(frame.counters, index.token))
      continue;
    if (!frame.collector || target.getRest().size() != 1 ||
        frame.collector->loop->target.token != index.token)
      b.refuseAt(index,
                 "a loop collects whole rows in each of its steps, as in '" +
                     target.token + "[" + index.token + "] = row'");
    Value row = b.toTensor(evaluate(assignment.value));
    auto &rows = frame.collector->rows[target.token];
    rows.resize(frame.collector->step);
    if (llvm::is_contained(rows, nullptr))
      b.refuse("an earlier step has not given '" + target.token + "' its row");
    rows.push_back(row);
    return true;
  }
  return false;
}

void Interpreter::keepRows(const Object &source, StringRef name, Value rows) {
  Range range{-1};
  if (source.is<Range>() && !source.get<Range>().base)
    range = source.get<Range>();
  else if (source.is<List>() &&
           source ==
               Object(List(b.toItems(Range{0, std::ssize(b.toItems(source))}))))
    range = {0};
  if (range.step == -1 && range.start + 1 == range.count)
    rows = reverse(b, rows, 0);
  else if (range.start != 0 || range.step != 1)
    b.refuse("to collect '" + name +
             "', the counter must run up from 0, or "
             "down to it, in steps of 1");
  scope->variables[name] = Array(rows);
}

//===----------------------------------------------------------------------===//
// At run time
//===----------------------------------------------------------------------===//

void RunTimeLoop::build(const Dim &steps) {
  Operation *marker = b.scalar(b.getI1Type(), 0).getDefiningOp();
  LayerTable *table = b.session.table;
  size_t tableRows = table ? table->size() : 0;
  SmallVector<Value> inits, results;
  while (!isSettled) {
    while (marker->getNextNode()) {
      b.getBlock()->back().dropAllUses();
      b.getBlock()->back().erase();
    }
    inits.clear();
    for (const Carried &each : carried) {
      Objects leaves;
      flatten(each.initial, leaves);
      for (auto [value, leaf] : llvm::zip_equal(leaves, each.leaves))
        inits.push_back(convert(value, leaf));
    }
    results = b.loop(steps, inits, [&](const Dim &step, ValueRange arguments) {
      if (table)
        table->truncate(tableRows);
      return buildBody(step, arguments);
    });
  }
  assignAll(results);
  for (auto [entry, rows] : llvm::zip_equal(
           collector.rows, ArrayRef(results).drop_front(inits.size())))
    interpreter.keepRows(source, entry.first, rows);
}

void RunTimeLoop::assignAll(ValueRange values) {
  interpreter.restore(before);
  auto next = values.begin();
  for (const Carried &each : carried) {
    Objects arrays;
    for (const Leaf &leaf : each.leaves)
      arrays.emplace_back(Array(*next++, false, leaf.isWeak));
    ArrayRef<Object> leaves = arrays;
    if (each.weight)
      b.written[each.weight] = arrays.front().get<Array>().value;
    else
      interpreter.scope->variables[each.name] = rebuild(each.initial, leaves);
  }
}

SmallVector<Value> RunTimeLoop::buildBody(const Dim &step,
                                          ValueRange arguments) {
  assignAll(arguments);
  collector = {&loop};
  llvm::SaveAndRestore collecting(interpreter.frame.collector, &collector);
  if (const auto *range = source.getIf<Range>()) {
    Object counter = range->start + step * range->step;
    if (range->base)
      counter = Array(b.toWhole(counter) + range->base, false, /*isWeak=*/true);
    interpreter.assign(loop.target, counter);
  } else if (loop.target) {
    interpreter.assign(loop.target, applySubscripts(b, source, Object(step)));
  } else {
    b.requireEnd(step);
  }

  int errors = b.session.sources.getErrorCount();
  interpreter.execute(loop.body);
  if (b.session.sources.getErrorCount() > errors)
    throw Abandoned();
  Dim goesOn = loop.exit ? 1 - interpreter.evaluateCondition(loop.exit) : 1;
  b.continueIf(loop.target
                   ? goesOn
                   : min(goesOn, interpreter.evaluateCondition(loop.source)));

  size_t known = carried.size();
  Scope::Variables &now = interpreter.scope->variables;
  for (const auto &[name, initial] : before.variables)
    if (now[name] != initial && name != loop.target.token)
      carry(name, nullptr, initial);
  for (auto [weight, value] : b.written)
    if (Value initial = before.written.lookup(weight); value != initial)
      carry("", weight, Array(initial ? initial : b.getVariable(weight)));
  isSettled = carried.size() == known;

  SmallVector<Value> yielded;
  for (Carried &each : carried) {
    Object next = each.weight ? Array(b.written[each.weight]) : now[each.name];
    Objects leaves;
    if (!flatten(next, leaves) || leaves.size() != each.leaves.size())
      b.refuse("a loop that runs at run time cannot turn '" + each.name +
               "' from " + describe(each.initial) + " into " + describe(next));
    for (auto [value, leaf] : llvm::zip_equal(leaves, each.leaves)) {
      widen(each, leaf, b.toArray(value));
      yielded.push_back(convert(value, leaf));
    }
  }
  if (!isSettled)
    return arguments;
  for (const auto &[name, rows] : collector.rows)
    yielded.push_back(rows.front());
  return yielded;
}

void RunTimeLoop::carry(StringRef name, Weight *weight, const Object &initial) {
  if (llvm::any_of(carried, [&](const Carried &each) {
        return each.name == name && each.weight == weight;
      }))
    return;
  Objects leaves;
  if (!flatten(initial, leaves))
    b.refuse(
        "a loop that runs at run time can change only numbers and tensors, "
        "but '" +
        name + "' starts as " + describe(initial));
  Carried &each = carried.emplace_back(name, weight, initial);
  for (const Object &leaf : leaves) {
    Array array = b.toArray(leaf);
    each.leaves.push_back({getTensorType(array.value), array.isWeak});
  }
}

/// Lets a plain number start as the tensor that it becomes.
void RunTimeLoop::widen(const Carried &each, Leaf &leaf, const Array &next) {
  TensorType type = getTensorType(next.value);
  Type element = leaf.type.getElementType();
  bool keepsFractions = type.getElementType().isFloat() || !element.isFloat();
  if (leaf.isWeak && keepsFractions && (!next.isWeak || type != leaf.type) &&
      (leaf.type.getRank() == 0
           ? llvm::all_of(type.getShape(),
                          [&](const Dim &size) { return b.isPlain(size); })
           : type.getElementType() != element || !next.isWeak) &&
      type.getRank() >= leaf.type.getRank()) {
    leaf = {leaf.type.getRank() ? type.withShape(leaf.type.getShape()) : type,
            next.isWeak};
    element = type.getElementType();
    isSettled = false;
  }
  bool adapts =
      next.isWeak && (element.isFloat() || !type.getElementType().isFloat());
  if (next.isElement || (type.getElementType() != element && !adapts) ||
      (type.getRank() != leaf.type.getRank() &&
       !(adapts && type.getRank() == 0)))
    b.refuse("a loop that runs at run time cannot turn '" + each.name +
             "' from " + spell(leaf.type) + " into " + spell(type));
}

Value RunTimeLoop::convert(const Object &value, const Leaf &leaf) {
  Value tensor = b.adapt(b.toArray(value), leaf.type.getElementType());
  return getRank(tensor) == 0 ? b.broadcastTo(tensor, leaf.type.getShape())
                              : tensor;
}
