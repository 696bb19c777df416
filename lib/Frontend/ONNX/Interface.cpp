// Between what an ONNX model takes and gives, and the tensors of a library.

#include "Interface.h"
#include "ModelFile.h"
#include "Refusal.h"
#include "Tensors.h"
#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Frontend/ONNX/Import.h"
#include "dlc/Runtime/Manifest.h"
#include "dlc/Support/ElementTypes.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace json = llvm::json;

static Sequence unpackInput(GraphBuilder &b, const Input &input, Value elements,
                            const Expr &shapes) {
  std::string message =
      "the shapes of input '" + input.name + "' do not fit its elements.";
  Dim total = getShape(elements).front();
  // In doubles, no product wraps around to the right one.
  Expr counts = shapes.to(b.getF64Type()).reduce(Combiner::Prod, 1);
  Expr fits = flatten(b, counts).sum(0).equals(total) &
              flatten(b, shapes >= 0).reduce(Combiner::Min, 0);
  b.require(Relation::Eq, b.bind(fits).front(), 1, message);
  if (input.form == "optional")
    b.require(Relation::Le, getShape(shapes).front(), 1,
              "input '" + input.name + "' holds more than one tensor");
  return {input.elementType,
          {},
          elements,
          flatten(b, b.concat({counts.toIndex(), shapes}, 1)),
          getShape(shapes).back().getConstantTerm()};
}

std::vector<std::pair<StringRef, Datum>>
onnx_import::bindInputs(GraphBuilder &b, mlir::func::FuncOp function,
                        ArrayRef<Input> inputs) {
  for (auto [position, input] : llvm::enumerate(inputs)) {
    function.setArgAttr(position, nameAttrName, b.getStringAttr(input.name));
    if (!input.form.empty())
      setMetadata(function, "form." + input.name, input.form);
  }

  std::vector<std::pair<StringRef, Datum>> data;
  for (unsigned position = 0; position < inputs.size(); ++position) {
    const Input &input = inputs[position];
    Datum datum = function.getArgument(position);
    datum.isText = input.form == "text";
    if (!input.form.empty() && !datum.isText)
      datum = {unpackInput(b, input, datum.tensor,
                           {b, function.getArgument(++position)}),
               input.form == "optional"};
    data.emplace_back(input.name, datum);
  }
  return data;
}

/// The declared shape is often stale, and the real one is known anyway.
static void checkDeclaredType(const onnx::ValueInfoProto &output,
                              const Datum &datum) {
  if (!datum)
    refuse("output '" + output.name() + "' has no value");
  int declared = getInnerType(output.type()).elem_type();
  int actual = datum.isText
                   ? onnx::TensorProto::STRING
                   : *getTypeNumber(datum.tensor ? getElementType(datum.tensor)
                                                 : datum.sequence->elementType);
  if (declared != onnx::TensorProto::UNDEFINED && declared != actual)
    refuse(llvm::formatv("output '{0}' is declared as {1}, but is {2}",
                         output.name(), getTypeName(declared),
                         getTypeName(actual)));
}

void onnx_import::returnOutputs(GraphBuilder &b, mlir::func::FuncOp function,
                                const onnx::GraphProto &graph,
                                ArrayRef<Datum> outputs,
                                ArrayRef<StringRef> vocabulary) {
  if (outputs.empty())
    refuse("the model has no outputs");
  mlir::ArrayAttr strings = b.getStrArrayAttr(vocabulary);
  if (!vocabulary.empty())
    function->getParentOp()->setAttr(labelsAttrName, strings);

  SmallVector<Value> results;
  SmallVector<Attribute> attributes;
  auto add = [&](Value result, StringRef name, mlir::ArrayAttr labels = {}) {
    results.push_back(result);
    mlir::NamedAttrList list;
    list.set(nameAttrName, b.getStringAttr(name));
    if (labels)
      list.set(labelsAttrName, labels);
    attributes.push_back(list.getDictionary(b.getContext()));
  };
  for (auto [output, datum] : llvm::zip(graph.output(), outputs)) {
    checkDeclaredType(output, datum);
    StringRef form = datum.isText ? "text" : datum.mapForm;
    if (datum.tensor) {
      add(datum.tensor, output.name(),
          datum.isText && !datum.labels ? strings : datum.labels);
    } else {
      form = datum.isOptional ? "optional" : "sequence";
      Sequence packed = datum.sequence->pack(b);
      add(packed.elements, output.name());
      add(b.sliceAxis(packed.getRows(b), 1, 1, packed.getRank().value_or(0)),
          getShapesName(output.name()));
    }
    if (!form.empty())
      setMetadata(function, "form." + output.name(), form);
  }

  mlir::func::ReturnOp::create(b, results);
  function.setType(b.getFunctionType(function.getArgumentTypes(),
                                     ValueRange(results).getTypes()));
  function.setAllResultAttrs(attributes);
}

//===----------------------------------------------------------------------===//
// Metadata
//===----------------------------------------------------------------------===//

static json::Value toJSON(const std::string &text) {
  return json::isUTF8(text) ? text : json::fixUTF8(text);
}

/// As in "seq(tensor(float))", or with "undefined" where the file is silent.
static std::string spell(const onnx::TypeProto &type) {
  if (type.has_sequence_type())
    return "seq(" + spell(type.sequence_type().elem_type()) + ")";
  if (type.has_optional_type())
    return "optional(" + spell(type.optional_type().elem_type()) + ")";
  if (type.has_map_type())
    return "map(" + getTypeName(type.map_type().key_type()) + "," +
           spell(type.map_type().value_type()) + ")";
  return "tensor(" + getTypeName(type.tensor_type().elem_type()) + ")";
}

/// Its name, its type, and its shape or null.
static json::Value describe(const onnx::ValueInfoProto &value) {
  const onnx::TypeProto::Tensor &type = getInnerType(value.type());
  json::Array shape;
  for (const auto &dim : type.shape().dim())
    shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0
                        ? json::Value(dim.dim_value())
                    : dim.dim_param().empty() ? json::Value(nullptr)
                                              : toJSON(dim.dim_param()));
  return json::Array{toJSON(value.name()), spell(value.type()),
                     type.has_shape() ? json::Value(std::move(shape))
                                      : json::Value(nullptr)};
}

std::map<std::string, std::string>
onnx_import::describeModel(const onnx::ModelProto &model) {
  const onnx::GraphProto &graph = model.graph();
  llvm::StringSet<> initializers;
  for (const onnx::TensorProto &tensor : graph.initializer())
    initializers.insert(tensor.name());
  json::Array inputs, defaults, outputs;
  for (const onnx::ValueInfoProto &input : graph.input())
    if (!initializers.contains(input.name()))
      inputs.push_back(describe(input));
    // Until version 4, each initializer had to be listed as an input.
    else if (model.ir_version() >= 4)
      defaults.push_back(describe(input));
  for (const onnx::ValueInfoProto &output : graph.output())
    outputs.push_back(describe(output));

  std::map<std::string, std::string> entries;
  llvm::raw_string_ostream(entries["declared"])
      << json::Value(json::Object{{"inputs", std::move(inputs)},
                                  {"defaults", std::move(defaults)},
                                  {"outputs", std::move(outputs)}});
  std::pair<std::string, std::string> fields[] = {
      {"producer_name", model.producer_name()},
      {"graph_name", graph.name()},
      {"domain", model.domain()},
      {"description", model.doc_string()},
      {"graph_description", graph.doc_string()},
      {"version",
       model.has_model_version() ? std::to_string(model.model_version()) : ""}};
  for (const auto &[name, value] : fields)
    if (!value.empty())
      entries[manifest::modelKeyPrefix + ("onnx." + name)] = value;
  for (const onnx::StringStringEntryProto &entry : model.metadata_props())
    entries[manifest::modelKeyPrefix + entry.key()] = entry.value();
  return entries;
}

void dlc::printONNXMetadata(StringRef path, llvm::raw_ostream &os) {
  json::Object entries;
  for (const auto &[key, value] : describeModel(readModel(path)))
    entries[toJSON(key).getAsString()->str()] = toJSON(value);
  os << json::Value(std::move(entries)) << "\n";
}
