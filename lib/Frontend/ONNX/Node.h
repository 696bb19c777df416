// A node as an import rule sees it.

#ifndef DLC_LIB_FRONTEND_ONNX_NODE_H
#define DLC_LIB_FRONTEND_ONNX_NODE_H

#include "Datum.h"
#include "Session.h"
#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "dlc/Dialect/Graph/Evaluator/SizeEvaluator.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

namespace onnx {
class AttributeProto;
class GraphProto;
class NodeProto;
class OpSchema;
} // namespace onnx

namespace dlc::onnx_import {

using Ints = SmallVector<int64_t>;
using Floats = SmallVector<double>;
struct Rule;

/// The node has been checked against its schema: what is required is there,
/// with a type that the schema allows. Ranks and values have not been checked.
///
/// Many attributes have become inputs in later opsets, under the same name. A
/// *parameter* is either, so a rule that reads one serves all opsets. A `get`
/// refuses the node if there is no value, and no default in the schema.
class Node {
public:
  /// Builds a subgraph at the insertion point, within the node's scope.
  using ImportGraph =
      function_ref<Data(const onnx::GraphProto &, ArrayRef<Datum>)>;

  Node(onnx::NodeProto &proto, const onnx::OpSchema &schema,
       ArrayRef<Datum> data, Session &session, ImportGraph importGraph);

  /// The outputs that `rule` gives; the others are null.
  Data run(const Rule &rule);

  /// The opset in which the operator last changed.
  int getVersion() const;

  /// Null if absent.
  Value getInput(size_t position = 0) const {
    return position < inputs.size() ? inputs[position] : Value();
  }
  ArrayRef<Value> getInputs() const { return inputs; }
  /// The inputs as they are, tensors or not.
  ArrayRef<Datum> getData() const { return data; }
  /// The first input, which must have at least this rank.
  Value getInputOfRank(int64_t least) const;

  size_t getNumOutputs() const { return outputs.size(); }
  bool hasOutput(size_t position) const;
  /// For outputs that the rule does not return.
  void setOutput(size_t position, Datum datum) {
    if (position < outputs.size())
      outputs[position] = std::move(datum);
  }
  /// Whether a condition of 0 or 1 holds, for a rank that depends on it. The
  /// rule may be run again for each answer, and must ask in the same terms.
  bool decide(const Dim &condition) const {
    if (std::optional<bool> answer = findAnswer(condition))
      return *answer;
    throw Undecided(condition);
  }
  std::optional<bool> findAnswer(const Dim &condition) const {
    return session.findAnswer(condition);
  }
  /// Whether `work` was not refused. If it was, it has left nothing.
  bool attempt(function_ref<void()> work) const {
    return !session.attempt(work);
  }

  /// Whether the model is to have a training form too.
  bool isTrainable() const { return session.isTrainable; }
  bool hasOwnForms() const { return session.hasOwnForms; }
  /// The value that a step of training leaves in a variable, to be changed.
  Value &getNextValue(Value variable) {
    return session.assigned.try_emplace(variable, variable).first->second;
  }

  //===--------------------------------------------------------------------===//
  // Attributes
  //===--------------------------------------------------------------------===//

  int64_t getInt(StringRef name) const;
  int64_t getInt(StringRef name, int64_t fallback) const;
  /// False also if this opset does not have the attribute.
  bool getFlag(StringRef name) const;
  double getFloat(StringRef name) const;
  double getFloat(StringRef name, double fallback) const;
  /// A list of numbers, in any of its forms. Empty if absent.
  Floats getFloats(StringRef name);
  StringRef getString(StringRef name) const;
  /// Empty if absent.
  SmallVector<StringRef> getStrings(StringRef name) const;
  /// A string that must be one of `choices`. The first is for opsets that do
  /// not have the attribute.
  StringRef getChoice(StringRef name, ArrayRef<StringRef> choices) const;
  Type getElementType(StringRef name) const;
  /// The attribute `axis`, as an axis of the first input.
  int64_t getAxis() const;
  /// What it was in PyTorch, if the file says.
  StringRef getTorchOperator() const;
  /// Builds a subgraph, which must give `outputs` values.
  Data importGraph(StringRef name, ArrayRef<Datum> inputs, size_t outputs);
  /// Of an input of a subgraph; 0 if it does not say.
  int getDeclaredRank(StringRef name, int position) const;

  //===--------------------------------------------------------------------===//
  // Parameters
  //===--------------------------------------------------------------------===//

  bool has(StringRef name) const;
  /// Whether it is an attribute that holds strings.
  bool isText(StringRef name) const;
  /// Null if absent. A tensor attribute can be read only once, and strings are
  /// given by their numbers.
  Value getValue(StringRef name);
  /// The same for one with a single element, as a scalar.
  Value getScalar(StringRef name);
  /// What depends on data is bound to names.
  Shape getDims(StringRef name);
  /// The same for one with a single element.
  Dim getDim(StringRef name);
  /// The same for bounds, of which all that are huge mean the same.
  Shape getBounds(StringRef name);
  Dim getBound(StringRef name);
  /// The same for elements that must not be negative.
  Shape getSizes(StringRef name);
  /// Whether it follows from constants alone, or is absent.
  bool isStatic(StringRef name);
  Ints getInts(StringRef name);
  /// One for each of `count` things, and `fallback` for each if absent.
  Ints getInts(StringRef name, size_t count, int64_t fallback);
  /// Distinct axes, counted from the front, in their given order.
  Ints getAxes(StringRef name, int64_t rank);

  /// The elements of a small tensor of whole numbers, with names for those that
  /// depend on data. One that is too large for a name fails the call, unless it
  /// `isBound`.
  Shape evaluate(Value value, const Twine &what, bool isBound = false);
  /// The same, if they follow from constants and sizes.
  std::optional<Shape> matchDims(Value value);
  /// The elements of a value, if it follows from constants.
  std::optional<SmallVector<double>> matchNumbers(Value value);

private:
  const onnx::AttributeProto *findAttribute(StringRef name) const;
  const onnx::AttributeProto &getAttribute(StringRef name) const;
  Value findInput(StringRef name) const;
  Shape findOrBindDims(Value value, const Twine &what);
  void stopIfFailed() const;

  onnx::NodeProto &proto;
  const onnx::OpSchema &schema;
  ArrayRef<Datum> data;
  /// Null for all but tensors.
  SmallVector<Value> inputs;
  Data outputs;
  Session &session;
  graph::GraphBuilder &b;
  ImportGraph importSubgraph;
};

/// Counts a negative axis from the back, and refuses one out of range.
int64_t normalizeAxis(int64_t axis, int64_t rank);

/// Whether a formula uses a number that data gives, and that may be negative.
bool hasSignedName(const Dim &formula);

/// Requires a formula not to be negative, and lets the compiler know.
Dim requireSize(graph::GraphBuilder &b, const Dim &size, const Twine &message);

/// Refuses a parameter that does not have `expected` elements.
void checkLength(StringRef name, size_t actual, size_t expected);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_NODE_H
