// A node as an import rule sees it.

#include "Node.h"
#include "Tensors.h"
#include "onnx/defs/schema.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;
using llvm::formatv;
using onnx::AttributeProto;

Node::Node(onnx::NodeProto &proto, const onnx::OpSchema &schema,
           ArrayRef<Value> inputs, GraphBuilder &b, TensorReader &tensors,
           SizeEvaluator &sizes)
    : proto(proto), schema(schema), inputs(inputs),
      outputs(proto.output_size()), b(b), tensors(tensors), sizes(sizes) {}

SmallVector<Value> Node::run(Value (*rule)(GraphBuilder &, Node &)) {
  outputs.front() = rule(b, *this);
  return outputs;
}

int Node::getVersion() const { return schema.since_version(); }

Value Node::getInputOfRank(int64_t least) const {
  if (getRank(getInput()) < least)
    refuse(formatv("{0} needs an input with at least {1} axes, not {2}",
                   schema.Name(), least, toString(getShape(getInput()))));
  return getInput();
}

bool Node::hasOutput(size_t position) const {
  return position < outputs.size() &&
         !proto.output(static_cast<int>(position)).empty();
}

int64_t onnx_import::normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    refuse(formatv("axis {0} is out of range for rank {1}", axis, rank));
  return axis < 0 ? axis + rank : axis;
}

void onnx_import::checkLength(StringRef name, size_t actual, size_t expected) {
  if (actual != expected)
    refuse(formatv("'{0}' has {1} elements, but needs {2}", name, actual,
                   expected));
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

const AttributeProto *Node::findAttribute(StringRef name) const {
  for (const AttributeProto &attribute : proto.attribute())
    if (attribute.name() == name)
      return &attribute;
  auto found = schema.attributes().find(name.str());
  if (found == schema.attributes().end() ||
      !found->second.default_value.has_type())
    return nullptr;
  return &found->second.default_value;
}

const AttributeProto &Node::getAttribute(StringRef name) const {
  if (const AttributeProto *attribute = findAttribute(name))
    return *attribute;
  refuse("'" + name + "' is missing");
}

int64_t Node::getInt(StringRef name) const { return getAttribute(name).i(); }

bool Node::getFlag(StringRef name) const {
  return findAttribute(name) && getInt(name) != 0;
}

double Node::getFloat(StringRef name) const { return getAttribute(name).f(); }

StringRef Node::getString(StringRef name) const {
  return getAttribute(name).s();
}

SmallVector<StringRef> Node::getStrings(StringRef name) const {
  const AttributeProto *attribute = findAttribute(name);
  return attribute ? llvm::to_vector_of<StringRef>(attribute->strings())
                   : SmallVector<StringRef>();
}

StringRef Node::getChoice(StringRef name, ArrayRef<StringRef> choices) const {
  StringRef choice = findAttribute(name) ? getString(name) : choices.front();
  if (!llvm::is_contained(choices, choice))
    refuse(formatv("{0} '{1}' is not supported; the choices are {2}", name,
                   choice, llvm::join(choices, ", ")));
  return choice;
}

Type Node::getElementType(StringRef name) const {
  return importElementType(getInt(name), b.getContext(), "'" + name + "'");
}

int64_t Node::getAxis() const {
  return normalizeAxis(getInt("axis"), getRank(getInput()));
}

//===----------------------------------------------------------------------===//
// Parameters
//===----------------------------------------------------------------------===//

Value Node::findInput(StringRef name) const {
  for (auto [formal, input] : llvm::zip(schema.inputs(), inputs))
    if (formal.GetName() == name)
      return input;
  return {};
}

bool Node::has(StringRef name) const {
  return findInput(name) || findAttribute(name);
}

Value Node::getValue(StringRef name) {
  for (AttributeProto &attribute : *proto.mutable_attribute())
    if (attribute.name() == name && attribute.type() == AttributeProto::TENSOR)
      return tensors.take(b, *attribute.mutable_t());
  const AttributeProto *attribute = findAttribute(name);
  if (!attribute)
    return findInput(name);

  switch (attribute->type()) {
  case AttributeProto::INT:
    return b.sizes(Dim(attribute->i()), {});
  case AttributeProto::INTS:
    return b.sizes(getDims(name), Dim(attribute->ints_size()));
  case AttributeProto::FLOAT:
    return b.scalar(b.getF32Type(), attribute->f());
  case AttributeProto::FLOATS:
    return b.constant(
        TensorType::get(Dim(attribute->floats_size()), b.getF32Type()),
        mlir::HeapAsmResourceBlob::allocateAndCopyInferAlign(
            ArrayRef(attribute->floats().data(), attribute->floats_size())));
  default:
    refuse("the attribute '" + name + "' is not supported");
  }
}

Value Node::getScalar(StringRef name) {
  Value value = getValue(name);
  if (!value)
    return {};
  if (getTensorType(value).getNumElements() != 1)
    refuse(formatv("'{0}' must be a scalar, not {1}", name,
                   toString(getShape(value))));
  return b.reshape(value, {});
}

Shape Node::getDims(StringRef name) {
  if (Value input = findInput(name))
    return evaluate(input, "'" + name + "'");
  const auto &ints = getAttribute(name).ints();
  return {ints.begin(), ints.end()};
}

Ints Node::getInts(StringRef name) {
  Shape dims = getDims(name);
  if (std::optional<Ints> ints = asConstants(dims))
    return *ints;
  refuse(formatv("'{0}' must be constant, but is {1}; fix those sizes with "
                 "--dim",
                 name, toString(dims)));
}

Ints Node::getInts(StringRef name, size_t count, int64_t fallback) {
  Ints ints = has(name) ? getInts(name) : Ints(count, fallback);
  checkLength(name, ints.size(), count);
  return ints;
}

Ints Node::getAxes(StringRef name, int64_t rank) {
  Ints axes;
  for (int64_t given : getInts(name)) {
    int64_t axis = normalizeAxis(given, rank);
    if (llvm::is_contained(axes, axis))
      refuse(formatv("'{0}' has axis {1} twice", name, axis));
    axes.push_back(axis);
  }
  return axes;
}

void Node::stopIfFailed() const {
  if (b.hasFailed() || sizes.hasFailed())
    throw Reported();
}

Shape Node::evaluate(Value value, const Twine &what) {
  stopIfFailed();
  std::optional<Shape> dims = sizes.getDims(value);
  stopIfFailed();
  if (!dims)
    refuse(what + " of " + schema.Name() +
           " cannot be worked out from constants and the sizes of inputs; "
           "depending on data is not supported, and some computations need "
           "sizes fixed with --dim");
  return *dims;
}

std::optional<SmallVector<double>> Node::matchNumbers(Value value) {
  stopIfFailed();
  std::optional<SmallVector<double>> numbers = sizes.getNumbers(value);
  stopIfFailed();
  return numbers;
}
