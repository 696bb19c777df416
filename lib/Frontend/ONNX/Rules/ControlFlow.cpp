// Import rules for If, Loop and Scan.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

using Values = GraphBuilder::Values;

static Value setOutputs(Node &node, ArrayRef<Datum> outputs) {
  for (auto [position, output] : llvm::enumerate(outputs))
    node.setOutput(position, output);
  return {};
}

/// 1 or 0.
static Dim evaluateCondition(GraphBuilder &b, Node &node, Value condition) {
  if (!condition || !getElementType(condition).isInteger(1))
    refuse("a condition must be a boolean tensor");
  // Without a new value, it has the same name each time.
  if (getTensorType(condition).getNumElements() != 1)
    condition = b.reshape(condition, {});
  return node.evaluate(condition, "the condition").front();
}

static Value importIf(GraphBuilder &b, Node &node) {
  auto importSide = [&](bool isTaken) {
    return node.importGraph(isTaken ? "then_branch" : "else_branch", {},
                            node.getNumOutputs());
  };
  Dim condition = evaluateCondition(b, node, node.getInput());
  auto importBoth = [&] {
    Data patterns;
    Values results = b.branch(
        condition, [&] { return toTensors(b, patterns = importSide(true)); },
        [&] {
          Data others = importSide(false);
          unify(patterns, others);
          return toTensors(b, others);
        });
    ValueRange rest = results;
    setOutputs(node, fromTensors(patterns, rest));
  };

  if (getTensorType(node.getInput()).getNumElements() != 1 &&
      !condition.isConstant())
    importBoth();
  else if (node.findAnswer(condition) || !node.attempt(importBoth))
    setOutputs(node, importSide(node.decide(condition)));
  return {};
}

/// `body` gives the next states, and then tensors to collect.
static Data repeat(GraphBuilder &b, const Dim &steps, Data states,
                   function_ref<Data(const Dim &, Data)> body) {
  Values results = b.loop(
      steps, toTensors(b, states), [&](const Dim &step, ValueRange carried) {
        Data next = body(step, fromTensors(states, carried));
        unify(states, next);
        if (llvm::any_of(llvm::drop_begin(next, states.size()),
                         std::mem_fn(&Datum::sequence)))
          refuse("a loop can collect only tensors");
        return toTensors(b, next);
      });
  ValueRange rest = results;
  Data outputs = fromTensors(states, rest);
  llvm::append_range(outputs, rest);
  return outputs;
}

static Value importLoop(GraphBuilder &b, Node &node) {
  // With neither, exporters mean the body's condition, as ONNX Runtime does.
  bool hasCondition = node.has("cond") || !node.has("M");
  Data states(
      node.getData().drop_front(std::min<size_t>(2, node.getData().size())));
  if (node.getNumOutputs() < states.size())
    refuse("the loop must have an output for each value that it carries");

  Dim steps = node.has("M") ? max(node.getBound("M"), 0) : maxBoundSize;
  if (steps.asConstant() > maxBoundSize)
    steps = maxBoundSize;
  bool mayBeCutShort = steps == maxBoundSize || hasSignedName(steps);
  if (node.has("cond"))
    steps *= evaluateCondition(b, node, node.getValue("cond"));
  return setOutputs(
      node, repeat(b, steps, states, [&](const Dim &step, Data inputs) {
        if (mayBeCutShort)
          b.requireEnd(step);
        // A body may declare these two as vectors of one. It runs only if its
        // condition is true.
        auto asDeclared = [&](Value scalar, int position) {
          return b.reshape(scalar,
                           Shape(node.getDeclaredRank("body", position), 1));
        };
        inputs.insert(inputs.begin(),
                      {asDeclared(b.sizes(step, {}), 0),
                       asDeclared(b.scalar(b.getI1Type(), 1), 1)});
        Data next = node.importGraph("body", inputs, node.getNumOutputs() + 1);
        if (hasCondition) {
          Dim goesOn = evaluateCondition(b, node, next.front().tensor);
          if (goesOn == 1 && !node.has("M") && !node.has("cond"))
            refuse("the loop has neither a trip count nor a condition, so it "
                   "never ends");
          b.continueIf(goesOn);
        }
        next.erase(next.begin());
        return next;
      }));
}

static Data scan(GraphBuilder &b, Node &node, ArrayRef<Value> states,
                 Values sequences) {
  size_t collected = node.getNumOutputs() - states.size();
  auto get = [&](StringRef name, size_t count) {
    return node.getInts(name, count, 0);
  };
  for (auto [x, axis, isBackwards] : llvm::zip(
           sequences, get("scan_input_axes", sequences.size()),
           get(node.getVersion() < 9 ? "directions" : "scan_input_directions",
               sequences.size()))) {
    x = b.moveAxis(x, normalizeAxis(axis, getRank(x)), 0);
    x = isBackwards ? reverse(b, x, 0) : x;
    b.require(Relation::Eq, getShape(x).front(),
              getShape(sequences.front()).front(),
              "the scanned inputs have different lengths");
  }

  Data outputs =
      repeat(b, getShape(sequences.front()).front(), Data(states),
             [&](const Dim &step, Data inputs) {
               for (Value x : sequences)
                 inputs.push_back(pick(b, x, 0, step));
               return node.importGraph("body", inputs, node.getNumOutputs());
             });
  for (auto [output, axis, isBackwards] :
       llvm::zip(llvm::drop_begin(outputs, states.size()),
                 get("scan_output_axes", collected),
                 get("scan_output_directions", collected))) {
    Value x = isBackwards ? reverse(b, output.tensor, 0) : output.tensor;
    output = b.moveAxis(x, 0, normalizeAxis(axis, getRank(x)));
  }
  return outputs;
}

static Value importScan(GraphBuilder &b, Node &node) {
  // In opset 8 everything has a leading batch axis, and lengths come first.
  bool isBatched = node.getVersion() < 9;
  if (isBatched && node.getInput())
    refuse("'sequence_lens' of Scan in opset 8 is not supported");
  ArrayRef<Value> inputs = node.getInputs().drop_front(isBatched);
  int64_t count = node.getInt("num_scan_inputs");
  if (count < 1 || count > std::ssize(inputs) ||
      inputs.size() - count > node.getNumOutputs())
    refuse("'num_scan_inputs' does not suit the inputs and outputs");
  auto scanAll = [&](ArrayRef<Value> all) {
    return scan(b, node, all.drop_back(count), Values(all.take_back(count)));
  };
  if (!isBatched)
    return setOutputs(node, scanAll(inputs));

  for (Value x : inputs) {
    normalizeAxis(0, getRank(x));
    b.require(Relation::Eq, getShape(x).front(),
              getShape(inputs.front()).front(),
              "the inputs have different batch sizes");
  }
  return setOutputs(node, repeat(b, getShape(inputs.front()).front(), {},
                                 [&](const Dim &entry, const Data &) {
                                   return scanAll(llvm::map_to_vector(
                                       inputs, [&](Value x) -> Value {
                                         return pick(b, x, 0, entry);
                                       }));
                                 }));
}

ArrayRef<Rule> onnx_import::getControlFlowRules() {
  static constexpr Rule rules[] = {
      {"If", importIf},
      {"Loop", importLoop, Rule::AsStored},
      {"Scan", importScan, Rule::AsStored},
  };
  return rules;
}
