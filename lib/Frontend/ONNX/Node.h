// A node as an import rule sees it.

#ifndef DLC_LIB_FRONTEND_ONNX_NODE_H
#define DLC_LIB_FRONTEND_ONNX_NODE_H

#include "Refusal.h"
#include "dlc/Dialect/Graph/Evaluator/SizeEvaluator.h"
#include "dlc/Dialect/Graph/IR/GraphBuilder.h"
#include "llvm/Support/FormatVariadic.h"

namespace onnx {
class AttributeProto;
class NodeProto;
class OpSchema;
} // namespace onnx

namespace dlc::onnx_import {

class TensorReader;
using Ints = SmallVector<int64_t>;

/// The node has been checked against its schema: what is required is there,
/// with a type that the schema allows. Ranks and values have not been checked.
///
/// Many attributes have become inputs in later opsets, under the same name. A
/// *parameter* is either, so a rule that reads one serves all opsets. A `get`
/// refuses the node if there is no value, and no default in the schema.
class Node {
public:
  Node(onnx::NodeProto &proto, const onnx::OpSchema &schema,
       ArrayRef<Value> inputs, graph::GraphBuilder &b, TensorReader &tensors,
       graph::SizeEvaluator &sizes);

  /// The outputs that `rule` gives; the others are null.
  SmallVector<Value> run(Value (*rule)(graph::GraphBuilder &, Node &));

  /// The opset in which the operator last changed.
  int getVersion() const;

  /// Null if absent.
  Value getInput(size_t position = 0) const {
    return position < inputs.size() ? inputs[position] : Value();
  }
  ArrayRef<Value> getInputs() const { return inputs; }
  /// The first input, which must have at least this rank.
  Value getInputOfRank(int64_t least) const;

  size_t getNumOutputs() const { return outputs.size(); }
  bool hasOutput(size_t position) const;
  /// For outputs after the first, which the rule returns.
  void setOutput(size_t position, Value value) { outputs[position] = value; }

  //===--------------------------------------------------------------------===//
  // Attributes
  //===--------------------------------------------------------------------===//

  int64_t getInt(StringRef name) const;
  /// False also if this opset does not have the attribute.
  bool getFlag(StringRef name) const;
  double getFloat(StringRef name) const;
  StringRef getString(StringRef name) const;
  /// Empty if absent.
  SmallVector<StringRef> getStrings(StringRef name) const;
  /// A string that must be one of `choices`. The first is for opsets that do
  /// not have the attribute.
  StringRef getChoice(StringRef name, ArrayRef<StringRef> choices) const;
  Type getElementType(StringRef name) const;
  /// The attribute `axis`, as an axis of the first input.
  int64_t getAxis() const;

  //===--------------------------------------------------------------------===//
  // Parameters
  //===--------------------------------------------------------------------===//

  bool has(StringRef name) const;
  /// Null if absent. A tensor attribute can be read only once.
  Value getValue(StringRef name);
  /// The same for one with a single element, as a scalar.
  Value getScalar(StringRef name);
  Shape getDims(StringRef name);
  Ints getInts(StringRef name);
  /// One for each of `count` things, and `fallback` for each if absent.
  Ints getInts(StringRef name, size_t count, int64_t fallback);
  /// Distinct axes, counted from the front, in their given order.
  Ints getAxes(StringRef name, int64_t rank);

  /// The elements of a value that must follow from constants and sizes.
  Shape evaluate(Value value, const Twine &what);
  /// The elements of a value, if it follows from constants.
  std::optional<SmallVector<double>> matchNumbers(Value value);

private:
  const onnx::AttributeProto *findAttribute(StringRef name) const;
  const onnx::AttributeProto &getAttribute(StringRef name) const;
  Value findInput(StringRef name) const;
  void stopIfFailed() const;

  onnx::NodeProto &proto;
  const onnx::OpSchema &schema;
  ArrayRef<Value> inputs;
  SmallVector<Value> outputs;
  graph::GraphBuilder &b;
  TensorReader &tensors;
  graph::SizeEvaluator &sizes;
};

/// Counts a negative axis from the back, and refuses one out of range.
int64_t normalizeAxis(int64_t axis, int64_t rank);

/// Refuses a parameter that does not have `expected` elements.
void checkLength(StringRef name, size_t actual, size_t expected);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_NODE_H
