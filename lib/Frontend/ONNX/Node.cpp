// A node as an import rule sees it.

#include "Node.h"
#include "Rules/Rules.h"
#include "Tensors.h"
#include "TorchExport.h"
#include "onnx/defs/schema.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;
using llvm::formatv;
using onnx::AttributeProto;

Node::Node(onnx::NodeProto &proto, const onnx::OpSchema &schema,
           ArrayRef<Datum> data, Session &session, ImportGraph importGraph)
    : proto(proto), schema(schema), data(data),
      inputs(llvm::map_range(data, std::mem_fn(&Datum::tensor))),
      outputs(proto.output_size()), session(session), b(session.b),
      importSubgraph(importGraph) {}

/// The last of a schema's inputs or outputs may stand for several.
static StringRef
getTypeVariable(ArrayRef<onnx::OpSchema::FormalParameter> formals,
                size_t position) {
  return formals[std::min(position, formals.size() - 1)].GetTypeStr();
}

Data Node::run(const Rule &rule) {
  llvm::StringMap<Type> narrowTypes;
  for (auto [position, input] : llvm::enumerate(inputs)) {
    if (!input || rule.types == Rule::AsStored ||
        !isStorageOnly(graph::getElementType(input)))
      continue;
    narrowTypes[getTypeVariable(schema.inputs(), position)] =
        graph::getElementType(input);
    input = b.widen(input);
  }
  // A node on fp16 or bf16 is computed in f32, but its products need not be.
  llvm::SaveAndRestore restorePrecision(b.precision, mlir::TypeAttr());
  if (!inputs.empty() && data.front().tensor)
    if (Type type = graph::getElementType(data.front().tensor);
        isHalf(type) && rule.types != Rule::AsStored)
      b.precision = mlir::TypeAttr::get(type);
  if (Value first = rule.import(b, *this))
    setOutput(0, first);

  for (auto [position, input] : llvm::enumerate(data))
    for (auto [number, output] : llvm::enumerate(outputs))
      output.isText |=
          input.isText && getTypeVariable(schema.inputs(), position) ==
                              getTypeVariable(schema.outputs(), number);
  for (auto [position, output] : llvm::enumerate(outputs))
    if (Type type =
            narrowTypes.lookup(getTypeVariable(schema.outputs(), position));
        type && output.tensor)
      output.tensor = b.narrowResult(output.tensor, type);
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

bool onnx_import::hasSignedName(const Dim &formula) {
  bool found = false;
  formula.forEachVariable([&](const Atom &atom) { found |= atom.isSigned; });
  return found;
}

Dim onnx_import::requireSize(GraphBuilder &b, const Dim &size,
                             const Twine &message) {
  b.require(Relation::Le, 0, size, message);
  // Other formulas stay as they are, so that they still equal their like.
  return hasSignedName(size) ? max(size, 0) : size;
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

int64_t Node::getInt(StringRef name, int64_t fallback) const {
  return findAttribute(name) ? getInt(name) : fallback;
}

bool Node::getFlag(StringRef name) const {
  return findAttribute(name) && getInt(name) != 0;
}

double Node::getFloat(StringRef name) const { return getAttribute(name).f(); }

double Node::getFloat(StringRef name, double fallback) const {
  return findAttribute(name) ? getFloat(name) : fallback;
}

Floats Node::getFloats(StringRef name) {
  std::string tensorName = (name + "_as_tensor").str();
  const AttributeProto *attribute = findAttribute(name);
  if (findAttribute(tensorName) || (attribute && attribute->has_t()))
    return matchNumbers(
               b.widen(getValue(attribute && attribute->has_t() ? name
                                                                : tensorName)))
        .value_or(Floats());
  if (!attribute)
    return {};
  Floats numbers(attribute->floats().begin(), attribute->floats().end());
  llvm::append_range(numbers, attribute->ints());
  return numbers;
}

Data Node::importGraph(StringRef name, ArrayRef<Datum> arguments,
                       size_t results) {
  const onnx::GraphProto &graph = getAttribute(name).g();
  if (std::cmp_not_equal(graph.input_size(), arguments.size()) ||
      std::cmp_not_equal(graph.output_size(), results))
    refuse(formatv(
        "'{0}' has {1} inputs and {2} outputs, but needs {3} and {4}", name,
        graph.input_size(), graph.output_size(), arguments.size(), results));
  return importSubgraph(graph, arguments);
}

int Node::getDeclaredRank(StringRef name, int position) const {
  const onnx::GraphProto &graph = getAttribute(name).g();
  return position < graph.input_size()
             ? graph.input(position).type().tensor_type().shape().dim_size()
             : 0;
}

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
  const AttributeProto &attribute = getAttribute(name);
  const onnx::TypeProto *type = &attribute.tp();
  while (type->has_sequence_type())
    type = &type->sequence_type().elem_type();
  return importElementType(attribute.has_tp() ? type->tensor_type().elem_type()
                                              : attribute.i(),
                           b.getContext(), "'" + name + "'");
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

bool Node::isText(StringRef name) const {
  const AttributeProto *attribute = findAttribute(name);
  return attribute && (attribute->has_s() || attribute->strings_size() > 0 ||
                       attribute->t().data_type() == onnx::TensorProto::STRING);
}

Value Node::getValue(StringRef name) {
  for (AttributeProto &attribute : *proto.mutable_attribute())
    if (attribute.name() == name && attribute.type() == AttributeProto::TENSOR)
      return session.tensors.take(b, *attribute.mutable_t());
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
  case AttributeProto::STRING:
    return session.tensors.encodeText(b, StringRef(attribute->s()), {});
  case AttributeProto::STRINGS:
    return session.tensors.encodeText(b, getStrings(name),
                                      Dim(attribute->strings_size()));
  default:
    refuse("the attribute '" + name + "' is not supported");
  }
}

Value Node::getScalar(StringRef name) {
  Value value = getValue(name);
  if (!value)
    return {};
  if (provablyDifferent(getTensorType(value).getNumElements(), 1))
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

Shape Node::getBounds(StringRef name) {
  Value input = findInput(name);
  return input ? evaluate(input, "'" + name + "'", /*isBound=*/true)
               : getDims(name);
}

StringRef Node::getTorchOperator() const {
  return onnx_import::getTorchOperator(proto);
}

Dim Node::getBound(StringRef name) {
  return evaluate(getScalar(name), "'" + name + "'", /*isBound=*/true).front();
}

Dim Node::getDim(StringRef name) {
  if (!findInput(name))
    return getInt(name);
  return evaluate(getScalar(name), "'" + name + "'").front();
}

Shape Node::getSizes(StringRef name) {
  Shape sizes = getDims(name);
  for (Dim &size : sizes)
    size = requireSize(b, size, "'" + name + "' has a negative size");
  return sizes;
}

bool Node::isStatic(StringRef name) {
  Value input = findInput(name);
  return !input || getTensorType(input).getNumElements() == 0 ||
         matchNumbers(input);
}

Ints Node::getInts(StringRef name) {
  if (!has(name))
    return {};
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
  if (session.sizes.hasFailed())
    throw Reported();
}

Shape Node::evaluate(Value value, const Twine &what, bool isBound) {
  Shape dims = findOrBindDims(value, what);
  for (const Dim &dim : dims) {
    if (isBound && dim.asAtom() && dim.asAtom()->kind == Atom::Kind::Symbol)
      continue;
    dim.forEachVariable([&](const Atom &atom) {
      if (atom.isSigned)
        b.requireUnclamped(Dim(atom));
    });
  }
  return dims;
}

/// A slice such as `offsets[i:i + 1]` has one length whenever the indices are
/// small and the tensor is long. Gives 0 for any other.
static Dim findUsualLength(GraphBuilder &b, const Dim &length) {
  Shape counters = b.getCounters();
  auto evaluate = [&](int64_t index, int64_t size) {
    return substitute(length, [&](const Atom &atom) {
      return Dim(atom.isSigned || llvm::is_contained(counters, Dim(atom))
                     ? index
                     : size);
    });
  };
  Dim usual = evaluate(1, 1 << 10);
  return usual == evaluate(2, 1 << 11) ? usual : 0;
}

Shape Node::findOrBindDims(Value value, const Twine &what) {
  if (std::optional<Shape> dims = matchDims(value))
    return llvm::map_to_vector<4>(
        *dims, [&](const Dim &dim) { return b.simplify(dim); });
  if (getRank(value) == 1 && !getShape(value).front().isConstant())
    if (Dim usual = findUsualLength(b, getShape(value).front()); usual != 0)
      return findOrBindDims(
          b.conform(value, usual, what + " has too few elements"), what);

  // Each element takes a name.
  constexpr int64_t maxElements = 4096;
  if (!asConstants(getShape(value)) ||
      product(getShape(value)).getConstantTerm() > maxElements)
    refuse(what + " of " + schema.Name() + " has the shape " +
           toString(getShape(value)) +
           ", but needs a small static one; fix its sizes with --dim");
  Shape dims = session.sizes.getOrBindDims(value, b);
  stopIfFailed();
  return dims;
}

std::optional<Shape> Node::matchDims(Value value) {
  std::optional<Shape> dims = session.sizes.getDims(value);
  stopIfFailed();
  return dims;
}

std::optional<SmallVector<double>> Node::matchNumbers(Value value) {
  std::optional<SmallVector<double>> numbers = session.sizes.getNumbers(value);
  stopIfFailed();
  return numbers;
}
