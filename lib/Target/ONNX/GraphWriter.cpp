// Adds nodes to an ONNX graph, also for the formulas of sizes.

#include "GraphWriter.h"
#include "dlc/Support/ElementTypes.h"

using namespace dlc;
using namespace dlc::onnx_export;
using onnx::MakeAttribute;
using onnx::TensorProto;

Name Names::make(StringRef hint) {
  Name name = (hint.lower() + "_" + Twine(taken.size())).str();
  while (!taken.insert(name).second)
    name += '_';
  return name;
}

onnx::NodeProto &GraphWriter::addNode(StringRef type, ArrayRef<Name> inputs,
                                      size_t outputs) {
  onnx::NodeProto &node = *graph->add_node();
  node.set_op_type(type.str());
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  while (std::cmp_less(node.output_size(), outputs))
    node.add_output(names.make(type));
  return node;
}

Name GraphWriter::add(StringRef type, ArrayRef<Name> inputs,
                      ArrayRef<onnx::AttributeProto> attributes) {
  onnx::NodeProto &node = addNode(type, inputs);
  node.mutable_attribute()->Add(attributes.begin(), attributes.end());
  return node.output(0);
}

Name GraphWriter::cast(const Name &x, Type type) {
  return add("Cast", x, MakeAttribute("to", int64_t(*getTypeNumber(type))));
}

Name GraphWriter::transpose(const Name &x, const Ints &order) {
  return llvm::is_sorted(order)
             ? x
             : add("Transpose", x, MakeAttribute("perm", order));
}

Name GraphWriter::reshape(const Name &x, ArrayRef<Dim> shape) {
  return add("Reshape", {x, list(shape)},
             MakeAttribute("allowzero", int64_t(1)));
}

Name GraphWriter::constant(int32_t type, ArrayRef<int64_t> shape,
                           ArrayRef<char> bytes) {
  TensorProto &tensor = *graph->add_initializer();
  tensor.set_name(names.make("constant"));
  tensor.set_data_type(type);
  tensor.mutable_dims()->Add(shape.begin(), shape.end());
  tensor.set_raw_data(bytes.data(), bytes.size());
  return tensor.name();
}

template <typename T>
static ArrayRef<char> asBytes(ArrayRef<T> values) {
  return {reinterpret_cast<const char *>(values.data()),
          values.size() * sizeof(T)};
}

Name GraphWriter::integers(ArrayRef<int64_t> values) {
  return constant(TensorProto::INT64, std::ssize(values), asBytes(values));
}

Name GraphWriter::scalar(Type type, double value) {
  return cast(constant(TensorProto::DOUBLE, {}, asBytes<double>(value)), type);
}

Name GraphWriter::evaluateAtom(const Atom &atom, ArrayRef<Name> indices) {
  if (atom.kind == Atom::Kind::Index)
    return indices[atom.id];
  if (atom.kind == Atom::Kind::Symbol) {
    auto found = sizes.find(Dim(atom));
    if (found == sizes.end())
      throw std::runtime_error("random numbers");
    return found->second;
  }
  bool divides = atom.kind == Atom::Kind::FloorDiv;
  Name lhs = evaluate(atom.operands[0], indices);
  Name rhs =
      evaluate(divides ? max(atom.operands[1], 1) : atom.operands[1], indices);
  // Div rounds towards zero.
  if (divides)
    return add("Div", {add("Sub", {lhs, add("Mod", {lhs, rhs})}), rhs});
  if (atom.kind == Atom::Kind::Broadcast)
    return add("Where", {add("Equal", {lhs, evaluate(1)}), rhs, lhs});
  return add("Where", {add(atom.kind == Atom::Kind::Min ? "Less" : "Greater",
                           {lhs, rhs}),
                       lhs, rhs});
}

Name GraphWriter::evaluate(const Dim &formula, ArrayRef<Name> indices) {
  if (auto found = sizes.find(formula); found != sizes.end())
    return found->second;
  Name sum;
  if (formula.isConstant() || formula.getConstantTerm() != 0)
    sum = constant(TensorProto::INT64, {},
                   asBytes<int64_t>(formula.getConstantTerm()));
  for (const Term &term : formula.getTerms()) {
    Name product = term.coefficient == 1 ? "" : evaluate(term.coefficient);
    for (const auto &factor : term.factors) {
      Name value = evaluateAtom(*factor, indices);
      product = product.empty() ? value : add("Mul", {product, value});
    }
    sum = sum.empty() ? product : add("Add", {sum, product});
  }
  return indices.empty() ? sizes[formula] = sum : sum;
}

Name GraphWriter::list(ArrayRef<Dim> formulas) {
  if (auto values = asConstants(formulas))
    return integers(*values);
  auto parts = llvm::map_to_vector(formulas, [&](const Dim &formula) {
    return formula.isConstant()
               ? list(formula)
               : add("Unsqueeze", {evaluate(formula), integers(0)});
  });
  return add("Concat", parts, MakeAttribute("axis", int64_t(0)));
}

Name GraphWriter::count(const Dim &size) {
  return add("Range", {evaluate(0), evaluate(size), evaluate(1)});
}
