// Finds what implements a node: an import rule, or a function of other nodes.

#include "Operators.h"
#include "RuntimeSchemas.h"
#include "Tensors.h"
#include "dlc/Frontend/ONNX/Import.h"
#include "onnx/checker.h"
#include "onnx/shape_inference/attribute_binder.h"

using namespace dlc;
using namespace dlc::onnx_import;
using onnx::FunctionProto;
using onnx::NodeProto;
using onnx::OpSchema;

/// Before this opset, operators had their own rules for broadcasting.
static constexpr int oldestOpset = 7;
static constexpr int newestOpset = 29;

static const llvm::StringMap<const Rule *> &getRules() {
  static const auto rules = [] {
    llvm::StringMap<const Rule *> all;
    for (ArrayRef<Rule> family :
         {getActivationRules(),   getArithmeticRules(),
          getAttentionRules(),    getBlockQuantizationRules(),
          getCol2ImRules(),       getContractionRules(),
          getControlFlowRules(),  getDetectionRules(),
          getFeatureRules(),      getIndexingRules(),
          getLinearModelRules(),  getNormalizationRules(),
          getPoolRules(),         getConvolutionRules(),
          getQuantizationRules(), getRandomRules(),
          getRecurrentRules(),    getReductionRules(),
          getResizeRules(),       getSamplingRules(),
          getSelectionRules(),    getSequenceRules(),
          getShapeRules(),        getSignalRules(),
          getSlicingRules(),      getTreeRules(),
          getExpertRules(),       getFusionRules(),
          getGGUFRules(),         getRetiredRules(),
          getOptimizerRules()})
      for (const Rule &rule : family)
        all[rule.name] = &rule;
    return all;
  }();
  return rules;
}

SmallVector<StringRef> dlc::getONNXOperators() {
  SmallVector<StringRef> names(getRules().keys());
  llvm::sort(names);
  return names;
}

static std::string getDomain(StringRef given) {
  return given == "ai.onnx" ? "" : given.str();
}

static std::string getFullName(const NodeProto &node) {
  std::string domain = getDomain(node.domain());
  return domain.empty() ? node.op_type() : domain + "." + node.op_type();
}

Opsets onnx_import::getOpsets(
    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &imports,
    const Opsets &ofCaller) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto &opset : imports) {
    std::string domain = getDomain(opset.domain());
    if (domain.empty() &&
        (opset.version() < 1 || opset.version() > newestOpset))
      refuse(llvm::formatv("opset {0} is not supported; dlc knows {1} to {2}",
                           opset.version(), oldestOpset, newestOpset));
    int &version = opsets[domain];
    version = static_cast<int>(
        std::clamp<int64_t>(opset.version(), version, INT_MAX));
  }
  for (const auto &[domain, version] : ofCaller)
    opsets.try_emplace(domain, version);
  return opsets;
}

/// An older opset will do for an operator that has not changed since.
static const OpSchema *findSchema(const NodeProto &node, const Opsets &opsets) {
  std::string domain = getDomain(node.domain());
  int opset = opsets.lookup(domain);
  const OpSchema *schema = onnx::OpSchemaRegistry::Schema(
      node.op_type(), domain.empty() ? std::max(opset, oldestOpset) : opset,
      domain);
  if (schema && schema->since_version() <= opset)
    return schema;
  return findRuntimeSchema(getFullName(node));
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

Operators::Operators(const onnx::ModelProto &model) : model(model) {
  onnx::checker::check_function_call_cycles(model);
  for (const FunctionProto &function : model.functions())
    functions[{function.domain(), function.name(), function.overload()}] =
        &function;
}

const FunctionProto *Operators::findFunction(const NodeProto &node) const {
  auto found = functions.find({node.domain(), node.op_type(), node.overload()});
  return found == functions.end() ? nullptr : found->second;
}

/// ONNX's inliner is not used, since it ignores the defaults of attributes.
static FunctionProto bindAttributes(const FunctionProto &function,
                                    const NodeProto &call,
                                    const OpSchema *schema) {
  onnx::internal::AttributeMap attributes;
  for (const onnx::AttributeProto &attribute : function.attribute_proto())
    attributes[attribute.name()] = &attribute;
  if (schema)
    for (const auto &[name, attribute] : schema->attributes())
      if (attribute.default_value.has_type())
        attributes[name] = &attribute.default_value;
  for (const onnx::AttributeProto &attribute : call.attribute())
    attributes[attribute.name()] = &attribute;
  FunctionProto bound = function;
  onnx::internal::AttributeBinder(attributes).VisitFunction(bound);
  return bound;
}

/// The standard's definition of an operator in terms of others, if it has one.
static std::optional<FunctionProto>
buildBody(const NodeProto &node, const OpSchema &schema,
          const std::vector<onnx::TypeProto> &inputTypes) {
  if (const FunctionProto *function = schema.GetFunction())
    return bindAttributes(*function, node, &schema);
  FunctionProto function;
  if (!schema.HasContextDependentFunction() ||
      !schema.BuildContextDependentFunction(
          onnx::FunctionBodyBuildContextImpl(node, inputTypes), function,
          schema.context_dependent_function_opset_versions().back()))
    return std::nullopt;
  return bindAttributes(function, node, &schema);
}

//===----------------------------------------------------------------------===//
// Support
//===----------------------------------------------------------------------===//

void Operators::checkSupported() {
  std::set<std::string> names;
  collectUnsupported(model.graph().node(), getOpsets(model.opset_import()),
                     names);
  if (!names.empty())
    refuse(Twine("unsupported operator") + (names.size() > 1 ? "s: " : ": ") +
           llvm::join(names, ", "));
}

static std::string describe(const NodeProto &node, const Opsets &opsets) {
  if (!findSchema(node, opsets) && findSchema(node, {{"", newestOpset}}))
    return llvm::formatv("{0} (in opset {1})", node.op_type(),
                         opsets.lookup(""));
  return getFullName(node);
}

void Operators::collectUnsupported(const Nodes &nodes, const Opsets &opsets,
                                   std::set<std::string> &names) {
  for (const NodeProto &node : nodes) {
    for (const onnx::AttributeProto &attribute : node.attribute())
      collectUnsupported(attribute.g().node(), opsets, names);
    if (const FunctionProto *function = findFunction(node)) {
      if (checkedFunctions.insert(function).second)
        collectUnsupported(function->node(),
                           getOpsets(function->opset_import(), opsets), names);
    } else if (!isSupported(node, opsets)) {
      names.insert(describe(node, opsets));
    }
  }
}

bool Operators::isSupported(const NodeProto &node, const Opsets &opsets) {
  const OpSchema *schema = findSchema(node, opsets);
  if (!schema || getRules().contains(getFullName(node)))
    return schema != nullptr;
  if (!schema->HasFunction() && !schema->HasContextDependentFunction())
    return false;

  // Types are not known yet, but seldom decide which operators a body uses.
  onnx::TypeProto floats;
  floats.mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
  std::set<std::string> names;
  try {
    schema->Verify(node);
    if (auto body =
            buildBody(node, *schema, std::vector(node.input_size(), floats)))
      collectUnsupported(body->node(), getOpsets(body->opset_import(), opsets),
                         names);
  } catch (const std::exception &) {
    // Importing the node reports this, if it is a fault, with a location.
    return true;
  }
  return names.empty();
}

//===----------------------------------------------------------------------===//
// Resolution
//===----------------------------------------------------------------------===//

static void checkTypes(const OpSchema &schema,
                       ArrayRef<onnx::TypeProto> inputTypes) {
  llvm::StringMap<onnx::DataType> bound;
  for (auto [position, proto] : llvm::enumerate(inputTypes)) {
    const OpSchema::FormalParameter &formal =
        schema.inputs()[std::min(position, schema.inputs().size() - 1)];
    if (proto.has_sequence_type() || proto.has_optional_type()) {
      if (llvm::all_of(formal.GetTypes(), [](onnx::DataType type) {
            return type->starts_with("tensor");
          }))
        refuse("input '" + formal.GetName() + "' must be a tensor");
      continue;
    }
    if (!proto.has_tensor_type()) {
      if (formal.GetOption() != OpSchema::Optional)
        refuse("input '" + formal.GetName() + "' is missing");
      continue;
    }
    onnx::DataType type = onnx::Utils::DataTypeUtils::ToType(proto);
    if (!formal.GetTypes().contains(type))
      refuse(llvm::formatv("input '{0}' of {1} cannot be a {2}",
                           formal.GetName(), schema.Name(), *type));
    onnx::DataType first =
        bound.try_emplace(formal.GetTypeStr(), type).first->second;
    if (formal.GetIsHomogeneous() && type != first)
      refuse(llvm::formatv("{0} needs inputs of one type, not {1} and {2}",
                           schema.Name(), *first, *type));
  }
}

static onnx::TypeProto describeType(const Datum &datum) {
  onnx::TypeProto type;
  if (datum.tensor)
    type = exportType(graph::getTensorType(datum.tensor));
  if (datum.isText)
    type.mutable_tensor_type()->set_elem_type(onnx::TensorProto::STRING);
  if (datum.sequence) {
    onnx::TypeProto *element =
        datum.isOptional ? type.mutable_optional_type()->mutable_elem_type()
                         : type.mutable_sequence_type()->mutable_elem_type();
    *element =
        exportType(graph::TensorType::get({}, datum.sequence->elementType));
    element->mutable_tensor_type()->clear_shape();
  }
  return type;
}

/// An exporter may list absent inputs and outputs that came with a later
/// version.
static void
dropSpareNames(google::protobuf::RepeatedPtrField<std::string> &names,
               int most) {
  while (names.size() > most && names.rbegin()->empty())
    names.RemoveLast();
}

Operator Operators::resolve(NodeProto &node, const Opsets &opsets,
                            Data &inputs) const {
  if (const FunctionProto *function = findFunction(node)) {
    if (node.input_size() > function->input_size() ||
        node.output_size() > function->output_size())
      refuse("too many inputs or outputs for the function " + node.op_type());
    return {.body = bindAttributes(*function, node, nullptr)};
  }

  Operator op{.schema = findSchema(node, opsets)};
  if (op.schema) {
    dropSpareNames(*node.mutable_input(), op.schema->max_input());
    dropSpareNames(*node.mutable_output(), op.schema->max_output());
    inputs.truncate(node.input_size());
    std::vector<onnx::TypeProto> types;
    for (const Datum &input : inputs)
      types.push_back(describeType(input));
    if (op.schema->Deprecated())
      refuse(describe(node, opsets) + " is no longer in the model's opset");
    op.schema->Verify(node);
    checkTypes(*op.schema, types);
    op.rule = getRules().lookup(getFullName(node));
    if (!op.rule)
      op.body = buildBody(node, *op.schema, types);
    if (!op.rule && !op.body && op.schema->HasContextDependentFunction())
      refuse("the standard's definition of " + node.op_type() +
             " does not cover these inputs; try fixing their sizes with --dim");
  }
  if (!op.rule && !op.body)
    refuse("unsupported operator: " + describe(node, opsets));
  return op;
}
