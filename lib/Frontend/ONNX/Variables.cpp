// Decides which initializers training changes.

#include "Variables.h"
#include "Parameters.h"
#include "Refusal.h"
#include "dlc/Dialect/Graph/Evaluator/Tensor.h"
#include "llvm/Support/GlobPattern.h"

#include <onnx/onnx_pb.h>

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

void onnx_import::untieParameters(onnx::ModelProto &model) {
  if (model.producer_name() != "pytorch")
    return;
  onnx::GraphProto &graph = *model.mutable_graph();
  llvm::StringMap<const onnx::TensorProto *> initializers;
  for (const onnx::TensorProto &tensor : graph.initializer())
    initializers[tensor.name()] = &tensor;
  auto untie = [&](const onnx::NodeProto &node) {
    if (node.op_type() != "Identity" || node.input_size() != 1 ||
        node.output_size() != 1 || !initializers.contains(node.input(0)))
      return false;
    (*graph.add_initializer() = *initializers.at(node.input(0)))
        .set_name(node.output(0));
    return true;
  };
  auto &nodes = *graph.mutable_node();
  nodes.erase(std::remove_if(nodes.begin(), nodes.end(), untie), nodes.end());
}

static llvm::StringSet<> match(const onnx::GraphProto &graph,
                               ArrayRef<std::string> patterns) {
  llvm::StringSet<> names;
  for (const std::string &text : patterns) {
    auto pattern = llvm::expectedToOptional(llvm::GlobPattern::create(text));
    SmallVector<StringRef> matched, known;
    for (const onnx::TensorProto &tensor : graph.initializer()) {
      known.push_back(tensor.name());
      if (tensor.name() == text || (pattern && pattern->match(tensor.name())))
        matched.push_back(tensor.name());
    }
    constexpr size_t shown = 8;
    if (matched.empty())
      refuse("no parameter's name matches '" + text + "'; the model has: " +
             llvm::join(ArrayRef(known).take_front(shown), ", ") +
             (known.size() > shown ? ", ..." : ""));
    names.insert_range(matched);
  }
  return names;
}

VariableFinder::VariableFinder(const onnx::ModelProto &model,
                               const ImportOptions &options)
    : parameters(findParameters(model.graph())),
      frozen(match(model.graph(), options.frozen)),
      unfrozen(match(model.graph(), options.unfrozen)) {
  auto collect = [&](auto &self, const onnx::GraphProto &graph) -> void {
    for (const onnx::NodeProto &node : graph.node()) {
      for (auto [position, name] : llvm::enumerate(node.input()))
        uses[name].emplace_back(node.op_type(), position);
      for (const onnx::AttributeProto &attribute : node.attribute())
        self(self, attribute.g());
    }
  };
  collect(collect, model.graph());
}

bool VariableFinder::seemsConstant(StringRef name, ConstantOp value) const {
  if (!parameters.contains(name) || isNarrow(getElementType(value)))
    return !parameters.contains(name);
  Tensor tensor = Tensor::view(value);
  auto countIf = [&](auto holds) {
    return llvm::count_if(llvm::seq(tensor.getNumElements()), [&](int64_t i) {
      return holds(tensor.getAsDouble(i));
    });
  };
  auto isAllZero = [&] {
    return countIf([](double x) { return x != 0; }) == 0;
  };
  auto isMask = [&] {
    return countIf([](double x) { return !(std::abs(x) < 1e4); }) > 0 ||
           (countIf([](double x) { return x != 0 && x != 1; }) == 0 &&
            countIf([](double x) { return x == 0; }) > 0 && !isAllZero());
  };
  return llvm::all_of(uses.lookup(name), [&](const auto &use) {
    StringRef op = use.first;
    int position = use.second;
    if (op == "LSTM" || op == "GRU" || op == "RNN")
      return (position == 5 || position == 6) && isAllZero();
    if (op.contains_insensitive("quantize") || op.starts_with("QLinear") ||
        ((op == "Div" || op == "Sub") && position == 1) ||
        (op == "Mul" && tensor.getNumElements() == 1))
      return true;
    return llvm::is_contained(
               {"Add", "Mul", "Slice", "Sub", "Where", "Attention"}, op) &&
           isMask();
  });
}

VariableFinder::Role VariableFinder::getRole(StringRef name,
                                             ConstantOp value) const {
  Type type = getElementType(value);
  if (!type.isFloat() || value.getBytes().empty() ||
      (!unfrozen.contains(name) && seemsConstant(name, value)))
    return Role::Constant;
  if (frozen.contains(name) && !unfrozen.contains(name))
    return Role::Frozen;
  if (isNarrow(type))
    refuse("the parameter '" + name +
           "' has too few digits to be trained; "
           "export the model in float32, or freeze it");
  if (name.starts_with(statePrefix))
    refuse("the parameter '" + name +
           "' has a name that training needs itself");
  bool isStatistic = llvm::any_of(uses.lookup(name), [](const auto &use) {
    return use.first == "BatchNormalization" && use.second >= 3;
  });
  return isStatistic ? Role::Statistic : Role::Trained;
}
