// Import rules for recurrent layers: one loop for each direction, with the
// product of the inputs and their weights computed for all steps before it.

#include "Quantization.h"
#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace {
using Values = SmallVector<Value>;

struct Matrix {
  /// With a column for each gate's unit.
  Value weights;
  /// Null unless the weights are integer codes.
  Value scale;
};

/// One direction of a layer, as the cell that makes a step sees it.
struct Direction {
  /// A parameter's part for this direction; null if the node has none.
  Value getParameter(StringRef name, ArrayRef<Dim> shape) const;
  Matrix getMatrix(StringRef name, const Dim &rows, const Dim &columns) const;
  Value project(Value x, const Matrix &matrix) const {
    return matrix.scale ? multiplyByCodes(b, x, matrix.weights, matrix.scale)
                        : b.matmul(x, matrix.weights);
  }
  /// `count` gates, from `first` on, along the last axis.
  Value getGates(Value x, int64_t first, int64_t count = 1) const {
    return b.sliceAxis(x, getRank(x) - 1, hidden * first, hidden * count);
  }
  /// The node's activation number `position`, with its clipping.
  Value activate(size_t position, Value x) const;

  Value add(Value x, Value y) const { return y ? b.apply(Fn::Add, {x, y}) : x; }
  Value multiply(Value x, Value y) const { return b.apply(Fn::Mul, {x, y}); }
  Value complement(Value x) const {
    return b.apply(Fn::Sub, {scalarLike(b, x, 1), x});
  }

  GraphBuilder &b;
  Node &node;
  int64_t number;
  int64_t directions;
  Dim hidden;
  ArrayRef<Activation> activations;
  Matrix recurrence;
  /// Null unless the cell adds it itself.
  Value recurrenceBias;
};

struct Cell {
  int64_t gates;
  ArrayRef<StringRef> states;
  ArrayRef<StringRef> defaultActivations;
  /// The next states, from this step's share of the gates and the last states.
  Values (*step)(const Direction &, Value input, ValueRange states);
};
} // namespace

Value Direction::getParameter(StringRef name, ArrayRef<Dim> shape) const {
  Value all = node.getValue(name);
  if (!all)
    return nullptr;
  if (name.starts_with("initial") && node.getFlag("layout") &&
      getRank(all) == 3)
    all = b.moveAxis(all, 1, 0);
  Shape expected = {directions};
  llvm::append_range(expected, shape);
  all = b.conform(all, expected,
                  "'" + name + "' is " + toString(getShape(all)) + ", not " +
                      toString(expected));
  return b.reshape(b.sliceAxis(all, 0, number, 1), shape);
}

Matrix Direction::getMatrix(StringRef name, const Dim &rows,
                            const Dim &columns) const {
  std::string scaleName = (name + "_scale").str();
  Value scales = node.getValue(scaleName);
  if (!scales)
    return {b.transpose(getParameter(name, {columns, rows}), {1, 0})};
  Shape shape(getRank(scales) > 1, columns);
  Expr codes(b, getParameter(name, {rows, columns}));
  Expr zero(b, getParameter((name + "_zero_point").str(), shape));
  return {codes.to(b.getI32Type()) - zero.to(b.getI32Type()),
          getParameter(scaleName, shape)};
}

/// Each activation that has an alpha or a beta takes the next one of the
/// node's.
static SmallVector<Activation> getActivations(Node &node,
                                              ArrayRef<StringRef> names) {
  constexpr double none = NAN;
  static constexpr Activation defaults[] = {
      {"Affine", 1, 0},          {"Elu", 1, none},
      {"HardSigmoid", 0.2, 0.5}, {"LeakyRelu", 0.01, none},
      {"ScaledTanh", 1, 1},      {"ThresholdedRelu", 1, none}};
  Floats alphas = node.getFloats("activation_alpha");
  Floats betas = node.getFloats("activation_beta");
  auto take = [](Floats &given, double fallback) {
    if (given.empty() || std::isnan(fallback))
      return fallback;
    double first = given.front();
    given.erase(given.begin());
    return first;
  };
  SmallVector<Activation> activations;
  for (StringRef name : names) {
    activations.push_back({name});
    for (const Activation &known : defaults)
      if (name.equals_insensitive(known.name))
        activations.back() = {name, take(alphas, known.alpha),
                              take(betas, known.beta)};
  }
  return activations;
}

Value Direction::activate(size_t position, Value x) const {
  if (node.has("clip")) {
    double limit = node.getFloat("clip");
    x = b.apply(Fn::Min, b.apply(Fn::Max, x, -limit), limit);
  }
  return activations[position].apply(b, x);
}

//===----------------------------------------------------------------------===//
// Cells
//===----------------------------------------------------------------------===//

static Values stepRNN(const Direction &d, Value input, ValueRange states) {
  return {d.activate(0, d.add(d.project(states[0], d.recurrence), input))};
}

/// The gates are update, reset and hidden.
static Values stepGRU(const Direction &d, Value input, ValueRange states) {
  Value h = states[0];
  Value weights = d.recurrence.weights;
  Value own = d.add(
      d.b.matmul(h, d.recurrenceBias ? weights : d.getGates(weights, 0, 2)),
      d.recurrenceBias);
  auto getGate = [&](int64_t gate) {
    return d.activate(0, d.add(d.getGates(own, gate), d.getGates(input, gate)));
  };
  Value update = getGate(0);
  Value reset = getGate(1);
  Value recalled = d.recurrenceBias ? d.multiply(reset, d.getGates(own, 2))
                                    : d.b.matmul(d.multiply(reset, h),
                                                 d.getGates(weights, 2));
  Value fresh = d.activate(1, d.add(recalled, d.getGates(input, 2)));
  fresh = d.multiply(d.complement(update), fresh);
  return {d.add(fresh, d.multiply(update, h))};
}

/// The gates are input, output, forget and cell; peepholes lack the last.
static Values stepLSTM(const Direction &d, Value input, ValueRange states) {
  Value sums = d.add(d.project(states[0], d.recurrence), input);
  Value peepholes = d.getParameter("P", d.hidden * 3);
  auto getGate = [&](int64_t gate, Value cell) {
    Value peek =
        peepholes ? d.multiply(d.getGates(peepholes, gate), cell) : nullptr;
    return d.activate(0, d.add(d.getGates(sums, gate), peek));
  };
  Value admit = getGate(0, states[1]);
  Value keep = d.node.getFlag("input_forget") ? d.complement(admit)
                                              : getGate(2, states[1]);
  Value fresh = d.multiply(admit, d.activate(1, d.getGates(sums, 3)));
  Value cell = d.add(fresh, d.multiply(keep, states[1]));
  Value reveal = getGate(1, cell);
  return {d.multiply(reveal, d.activations[2].apply(d.b, cell)), cell};
}

//===----------------------------------------------------------------------===//
// Layers
//===----------------------------------------------------------------------===//

/// Gives the last states, and then the first state of every step.
static Values runDirection(Direction d, const Cell &cell, Value x,
                           bool isBackwards) {
  GraphBuilder &b = d.b;
  Dim steps = getShape(x)[0];
  Dim batch = getShape(x)[1];
  Dim width = d.hidden * cell.gates;
  Value zero = scalarLike(b, x, 0);

  Value inputs = d.project(x, d.getMatrix("W", getShape(x)[2], width));
  d.recurrence = d.getMatrix("R", d.hidden, width);
  Value biases = d.getParameter("B", width * 2);
  if (!biases)
    biases = b.broadcastTo(zero, width * 2);
  Value bias = d.getGates(biases, 0, cell.gates);
  Value secondBias = d.getGates(biases, cell.gates, cell.gates);
  if (d.node.getFlag("linear_before_reset"))
    d.recurrenceBias = secondBias;
  else
    bias = d.add(bias, secondBias);
  inputs = d.add(inputs, bias);

  Values initial;
  for (StringRef name : cell.states) {
    Value given = d.getParameter(name, {batch, d.hidden});
    initial.push_back(given ? given : b.broadcastTo(zero, {batch, d.hidden}));
  }
  Value lengths = d.node.getValue("sequence_lens");
  if (lengths)
    lengths = b.reshape(b.convert(lengths, b.getI64Type()), {batch, 1});

  Values results =
      b.loop(steps, initial, [&](const Dim &step, ValueRange states) {
        Dim time = isBackwards ? steps - 1 - step : step;
        Value input =
            b.reshape(b.sliceAxis(inputs, 0, time, 1), {batch, width});
        Values next = cell.step(d, input, states);
        Value output = next.front();
        // Past its own length a sequence keeps its states, and gives zeros.
        if (lengths) {
          Value isReal = b.apply(Fn::Lt, {b.sizes(time, {}), lengths});
          output = b.apply(Fn::Select, {isReal, output, zero});
          for (auto [state, last] : llvm::zip(next, states))
            state = b.apply(Fn::Select, {isReal, state, last});
        }
        next.push_back(output);
        return next;
      });
  if (isBackwards)
    results.back() = reverse(b, results.back(), 0);
  return results;
}

static Value importLayer(GraphBuilder &b, Node &node, const Cell &cell) {
  Value x = node.getInput();
  if (getRank(x) != 3 || getRank(node.getInput(2)) != 3)
    refuse("'X' and 'R' must have three dimensions");
  bool isBatchFirst = node.getFlag("layout");
  if (isBatchFirst)
    x = b.moveAxis(x, 1, 0);
  StringRef order =
      node.getChoice("direction", {"forward", "reverse", "bidirectional"});
  int64_t directions = order == "bidirectional" ? 2 : 1;
  Dim hidden = node.has("hidden_size") ? node.getInt("hidden_size")
                                       : getShape(node.getInput(2)).back();

  SmallVector<StringRef> names = node.getStrings("activations");
  size_t perDirection = cell.defaultActivations.size();
  if (names.empty())
    while (names.size() < directions * perDirection)
      llvm::append_range(names, cell.defaultActivations);
  if (names.size() < directions * perDirection)
    checkLength("activations", names.size(), directions * perDirection);
  SmallVector<Activation> activations = getActivations(node, names);

  SmallVector<Values> parts(cell.states.size() + 1);
  for (int64_t number : llvm::seq(directions)) {
    Direction direction{
        b,      node,
        number, directions,
        hidden, ArrayRef(activations).drop_front(number * perDirection)};
    for (auto [joined, result] :
         llvm::zip(parts, runDirection(direction, cell, x,
                                       order == "reverse" || number == 1))) {
      Shape shape(getShape(result));
      shape.insert(shape.end() - 2, 1);
      joined.push_back(b.reshape(result, shape));
    }
  }

  auto join = [&](ArrayRef<Value> results) {
    int64_t axis = getRank(results.front()) - 3;
    Value joined = b.concat(results, axis);
    return isBatchFirst ? b.moveAxis(joined, axis + 1, 0) : joined;
  };
  for (size_t state : llvm::seq(cell.states.size()))
    if (node.hasOutput(state + 1))
      node.setOutput(state + 1, join(parts[state]));
  return join(parts.back());
}

static Value importRNN(GraphBuilder &b, Node &node) {
  return importLayer(b, node, {1, {"initial_h"}, {"Tanh"}, stepRNN});
}

static Value importGRU(GraphBuilder &b, Node &node) {
  return importLayer(b, node, {3, {"initial_h"}, {"Sigmoid", "Tanh"}, stepGRU});
}

static Value importLSTM(GraphBuilder &b, Node &node) {
  return importLayer(
      b, node,
      {4, {"initial_h", "initial_c"}, {"Sigmoid", "Tanh", "Tanh"}, stepLSTM});
}

ArrayRef<Rule> onnx_import::getRecurrentRules() {
  static constexpr Rule rules[] = {
      {"GRU", importGRU},
      {"LSTM", importLSTM},
      {"RNN", importRNN},
      {"com.microsoft.DynamicQuantizeLSTM", importLSTM}};
  return rules;
}
