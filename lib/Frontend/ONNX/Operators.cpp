// Finds what implements a node: an import rule, or a function of other nodes.

#include "Operators.h"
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
static constexpr int newestOpset = 27;

static const llvm::StringMap<Rule::Import> &getRules() {
  static const auto rules = [] {
    llvm::StringMap<Rule::Import> all;
    for (ArrayRef<Rule> family :
         {getActivationRules(), getArithmeticRules(), getContractionRules(),
          getIndexingRules(), getNormalizationRules(), getRecurrentRules(),
          getReductionRules(), getResizeRules(), getShapeRules(),
          getSlicingRules(), getWindowRules()})
      for (const Rule &rule : family)
        all[rule.name] = rule.import;
    return all;
  }();
  return rules;
}

SmallVector<StringRef> dlc::getONNXOperators() {
  SmallVector<StringRef> names(getRules().keys());
  llvm::sort(names);
  return names;
}

static bool isStandard(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

int onnx_import::getOpset(
    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>
        &imports) {
  for (const onnx::OperatorSetIdProto &opset : imports) {
    if (!isStandard(opset.domain()))
      continue;
    if (opset.version() < 1 || opset.version() > newestOpset)
      refuse(llvm::formatv("opset {0} is not supported; dlc knows {1} to {2}",
                           opset.version(), oldestOpset, newestOpset));
    return static_cast<int>(opset.version());
  }
  return 0;
}

/// An older opset will do for an operator that has not changed since.
static const OpSchema *findSchema(const NodeProto &node, int opset) {
  if (!isStandard(node.domain()))
    return nullptr;
  const OpSchema *schema = onnx::OpSchemaRegistry::Schema(
      node.op_type(), std::max(opset, oldestOpset));
  return schema && schema->since_version() <= opset ? schema : nullptr;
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
  onnx::internal::AttributeBinder(attributes).VisitFunction(&bound);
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
  collectUnsupported(model.graph().node(), getOpset(model.opset_import()),
                     names);
  if (!names.empty())
    refuse(Twine("unsupported operator") + (names.size() > 1 ? "s: " : ": ") +
           llvm::join(names, ", "));
}

static std::string describe(const NodeProto &node, int opset) {
  if (!isStandard(node.domain()))
    return node.domain() + "." + node.op_type();
  if (!findSchema(node, opset) && findSchema(node, newestOpset))
    return node.op_type() + " (in opset " + std::to_string(opset) + ")";
  return node.op_type();
}

void Operators::collectUnsupported(const Nodes &nodes, int opset,
                                   std::set<std::string> &names) {
  for (const NodeProto &node : nodes) {
    for (const onnx::AttributeProto &attribute : node.attribute())
      collectUnsupported(attribute.g().node(), opset, names);
    if (const FunctionProto *function = findFunction(node)) {
      if (checkedFunctions.insert(function).second)
        collectUnsupported(function->node(), getOpset(function->opset_import()),
                           names);
    } else if (!isSupported(node, opset)) {
      names.insert(describe(node, opset));
    }
  }
}

bool Operators::isSupported(const NodeProto &node, int opset) {
  const OpSchema *schema = findSchema(node, opset);
  if (!schema || getRules().contains(node.op_type()))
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
      collectUnsupported(body->node(), getOpset(body->opset_import()), names);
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

Operator Operators::resolve(const NodeProto &node, int opset,
                            ArrayRef<Value> inputs) const {
  if (const FunctionProto *function = findFunction(node)) {
    if (node.input_size() > function->input_size() ||
        node.output_size() > function->output_size())
      refuse("too many inputs or outputs for the function " + node.op_type());
    return {.body = bindAttributes(*function, node, nullptr)};
  }

  Operator op{.schema = findSchema(node, opset)};
  if (op.schema) {
    std::vector<onnx::TypeProto> types;
    for (Value input : inputs)
      types.push_back(input ? exportType(graph::getTensorType(input))
                            : onnx::TypeProto());
    op.schema->Verify(node);
    checkTypes(*op.schema, types);
    op.rule = getRules().lookup(node.op_type());
    if (!op.rule)
      op.body = buildBody(node, *op.schema, types);
  }
  if (!op.rule && !op.body)
    refuse("unsupported operator: " + describe(node, opset));
  return op;
}
