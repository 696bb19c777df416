// Imports nodes whose ranks depend on a size or on data.

#include "Cases.h"
#include "NodeOrder.h"
#include "llvm/Support/SaveAndRestore.h"

#include <list>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

using NodeList = ArrayRef<onnx::NodeProto *>;

/// Each level doubles the code. Beyond it, the first answer is assumed.
static constexpr int maxForkDepth = 4;

static bool haveOneKind(const Datum &x, const Datum &y) {
  if (x.isText || x.labels || y.isText || y.labels ||
      x.isOptional != y.isOptional)
    return false;
  if (x.sequence && y.sequence)
    return x.sequence->elementType == y.sequence->elementType &&
           x.sequence->getRank() == y.sequence->getRank();
  return x.tensor && y.tensor && getRank(x.tensor) == getRank(y.tensor) &&
         getElementType(x.tensor) == getElementType(y.tensor);
}

namespace {
/// How to go on after a condition that is not known.
struct Plan {
  /// For the answers false and true, why there is no such side.
  std::array<std::optional<Failure>, 2> failures;
  /// The nodes up to where the sides meet, by whether the answer matters.
  SmallVector<onnx::NodeProto *> common, varying;
  /// What later nodes need of the varying ones.
  SmallVector<StringRef> results;
};

/// Imports nodes for all answers in step, to find a plan. What it builds is
/// thrown away.
class Rehearsal {
public:
  Rehearsal(Session &session, ImportNode importNode)
      : session(session), importNode(importNode) {}
  Plan run(const Dim &condition, NodeList nodes, ArrayRef<StringRef> outputs,
           Scope &scope);

private:
  struct Case {
    /// To the first condition.
    bool answer;
    Facts facts;
    Scope scope;
  };

  void importInEachCase(const onnx::NodeProto &node);
  bool mergesWithoutLoss(StringRef name) const;
  void compareOutputs();
  const Case *findCase(bool answer) const {
    auto found = llvm::find_if(
        cases, [&](const Case &each) { return each.answer == answer; });
    return found == cases.end() ? nullptr : &*found;
  }

  Session &session;
  ImportNode importNode;
  /// Those that have not failed, with true before false in each condition.
  std::list<Case> cases;
  Plan plan;
};
} // namespace

void Rehearsal::importInEachCase(const onnx::NodeProto &node) {
  for (auto each = cases.begin(); each != cases.end();) {
    llvm::SaveAndRestore assuming(session.facts, each->facts);
    try {
      onnx::NodeProto copy = node;
      std::optional<Failure> failure =
          session.attempt([&] { importNode(copy, each->scope); });
      if (!failure) {
        ++each;
        continue;
      }
      bool answer = each->answer;
      each = cases.erase(each);
      if (!findCase(answer))
        plan.failures[answer] = failure;
    } catch (const Undecided &question) {
      if (cases.size() < 1 << maxForkDepth)
        cases.insert(std::next(each), *each)
            ->facts.emplace_back(question.condition, false);
      each->facts.emplace_back(question.condition, true);
    }
  }
}

/// After a branch, neither a size that differs nor any element is static.
bool Rehearsal::mergesWithoutLoss(StringRef name) const {
  const Datum &first = cases.front().scope.values.at(name);
  return llvm::all_of(cases, [&](const Case &each) {
    Datum other = each.scope.values.lookup(name);
    if (!haveOneKind(first, other) || !first.tensor)
      return false;
    return !(getElementType(other.tensor).isInteger() &&
             session.sizes.getDims(other.tensor)) &&
           llvm::all_of(
               llvm::zip(getShape(first.tensor), getShape(other.tensor)),
               [](auto sizes) {
                 auto [x, y] = sizes;
                 return x == y || !x.isConstant() || !y.isConstant();
               });
  });
}

/// A library's output has one rank, which is that of the answer true.
void Rehearsal::compareOutputs() {
  for (StringRef name : plan.results)
    if (!haveOneKind(findCase(true)->scope.values.lookup(name),
                     findCase(false)->scope.values.lookup(name)))
      plan.failures[false] = {
          session.b.getLoc(),
          ("this call would give '" + name +
           "' another rank or type; fix its sizes with --dim")
              .str()};
}

Plan Rehearsal::run(const Dim &condition, NodeList nodes,
                    ArrayRef<StringRef> outputs, Scope &scope) {
  llvm::StringMap<size_t> lastUses;
  for (auto [position, node] : llvm::enumerate(nodes))
    for (StringRef name : getUsedNames(*node))
      lastUses[name] = position;
  for (StringRef name : outputs)
    lastUses[name] = nodes.size();

  for (bool answer : {true, false})
    cases
        .emplace_back(answer, session.facts,
                      Scope{scope.opsets, session.b.getBlock(), &scope})
        .facts.emplace_back(condition, answer);

  for (auto [position, node] : llvm::enumerate(nodes)) {
    int64_t answersBefore = session.answersGiven;
    importInEachCase(*node);
    if (plan.failures[false] || plan.failures[true])
      return plan;

    if (session.answersGiven == answersBefore &&
        llvm::none_of(getUsedNames(*node), [&](StringRef name) {
          return llvm::is_contained(plan.results, name);
        })) {
      plan.common.push_back(node);
      continue;
    }
    plan.varying.push_back(node);
    llvm::append_range(plan.results, node->output());
    llvm::erase_if(plan.results, [&](StringRef name) {
      return lastUses.lookup(name) <= position ||
             !cases.front().scope.values.contains(name);
    });
    if (llvm::all_of(plan.results,
                     [&](StringRef name) { return mergesWithoutLoss(name); }))
      return plan;
  }
  compareOutputs();
  return plan;
}

namespace {
class CaseImporter {
public:
  CaseImporter(Session &session, ImportNode importNode)
      : session(session), b(session.b), importNode(importNode) {}
  void run(NodeList nodes, ArrayRef<StringRef> outputs, Scope &scope);

private:
  Plan makePlan(const Dim &condition, NodeList nodes,
                ArrayRef<StringRef> outputs, Scope &scope);
  void fork(const Dim &condition, const Plan &plan, Scope &scope);

  Session &session;
  GraphBuilder &b;
  ImportNode importNode;
  int depth = 0;
};
} // namespace

Plan CaseImporter::makePlan(const Dim &condition, NodeList nodes,
                            ArrayRef<StringRef> outputs, Scope &scope) {
  Plan plan;
  Operation *mark = b.iota(2).getDefiningOp();
  b.loop(condition, {}, [&](const Dim &, ValueRange) {
    plan = Rehearsal(session, importNode).run(condition, nodes, outputs, scope);
    return GraphBuilder::Values();
  });
  b.discardAfter(mark);
  mark->erase();

  // Within a branch, a batch norm would not train.
  if (!plan.failures[false] && !plan.failures[true] &&
      (depth == maxForkDepth || session.isTrainable))
    plan.failures[false] = {
        b.getLoc(),
        "this call would give a tensor another rank; fix its sizes with --dim"};
  return plan;
}

void CaseImporter::fork(const Dim &condition, const Plan &plan, Scope &scope) {
  run(plan.common, {}, scope);

  Data patterns;
  auto importSide = [&](bool answer) {
    llvm::SaveAndRestore deeper(depth, depth + 1);
    llvm::SaveAndRestore assuming(session.facts);
    session.facts.emplace_back(condition, answer);
    Scope side{scope.opsets, b.getBlock(), &scope};
    run(plan.varying, plan.results, side);
    patterns = llvm::map_to_vector<2>(
        plan.results, [&](StringRef name) { return side.values.lookup(name); });
    return toTensors(b, patterns);
  };
  GraphBuilder::Values tensors = b.branch(
      condition, [&] { return importSide(true); },
      [&] { return importSide(false); });
  ValueRange rest = tensors;
  for (auto [name, datum] :
       llvm::zip(plan.results, fromTensors(patterns, rest)))
    scope.define(name, datum);
}

void CaseImporter::run(NodeList nodes, ArrayRef<StringRef> outputs,
                       Scope &scope) {
  while (!nodes.empty()) {
    Dim condition;
    try {
      // Importing uses up a node's tensors, which the other side needs too.
      onnx::NodeProto copy;
      importNode(depth == 0 ? *nodes.front() : copy = *nodes.front(), scope);
      nodes = nodes.drop_front();
      continue;
    } catch (const Undecided &question) {
      condition = question.condition;
    }

    Plan plan = makePlan(condition, nodes, outputs, scope);
    auto &[ifFalse, ifTrue] = plan.failures;
    if (!ifFalse && !ifTrue) {
      fork(condition, plan, scope);
      nodes = nodes.drop_front(plan.common.size() + plan.varying.size());
      continue;
    }
    Failure &failure = ifTrue ? *ifTrue : *ifFalse;
    Location outside = b.getLoc();
    b.setLoc(failure.location);
    if (ifFalse && ifTrue)
      refuse(failure.message);
    b.require(Relation::Eq, condition, ifFalse.has_value(),
              failure.message + ".");
    b.setLoc(outside);
    session.facts.emplace_back(condition, ifFalse.has_value());
  }
}

void onnx_import::importCases(Session &session, Nodes &nodes,
                              ArrayRef<StringRef> outputs, Scope &scope,
                              ImportNode importNode) {
  // What a subgraph checks holds only if it runs.
  llvm::SaveAndRestore forgetting(session.facts);
  CaseImporter(session, importNode)
      .run(llvm::to_vector(llvm::make_pointer_range(nodes)), outputs, scope);
}
