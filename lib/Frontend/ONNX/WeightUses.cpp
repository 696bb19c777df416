// Tells from a graph's structure alone what its initializers are for.

#include "WeightUses.h"
#include "dlc/Support/LLVM.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"

#include <onnx/onnx_pb.h>

using namespace dlc;
using namespace dlc::onnx_import;
using onnx::NodeProto;
using onnx::TensorProto;

namespace {

class UseFinder {
public:
  explicit UseFinder(const onnx::ModelProto &model);

  Use classify(const TensorProto &tensor) const;

private:
  void index(const onnx::GraphProto &graph);
  Use classify(const TensorProto &tensor, const NodeProto &node,
               int position) const;
  Use classifyArithmetic(const TensorProto &tensor, const NodeProto &node,
                         int position) const;
  bool isView(const NodeProto &node, int position) const;
  /// Looks through views. It is an empty node for an input or an initializer.
  const NodeProto &getProducer(StringRef name) const;
  bool isProductWithoutBias(StringRef name, int depth = 0) const;
  bool isNormalized(StringRef name, int depth = 0) const;
  bool isFixed(StringRef name) const {
    return name.empty() || fixed.contains(name);
  }

  /// PyTorch writes each number of its code as a `Constant` node.
  bool isFromTorch;
  llvm::StringMap<const NodeProto *> producers;
  llvm::StringMap<SmallVector<std::pair<const NodeProto *, int>, 1>> users;
  /// The values that depend on no input's elements.
  llvm::StringSet<> fixed;
  llvm::StringSet<> outputs;
};

} // namespace

/// How many nodes a spelled-out layer may span.
static constexpr int maxDepth = 4;

/// A letter for each input, of which the last stands for any further ones: `w`
/// for a weight, `m` for a statistic, `s` for a setting, `-` for one with no
/// gradient, `v` for one that is passed on as it is, and `?` for anything else.
static StringRef getInputKinds(const NodeProto &node) {
  StringRef op = node.op_type();
  if (op.contains_insensitive("quantize") || op.starts_with("QLinear") ||
      op.ends_with("Integer") || op.ends_with("NBits"))
    return "?s";
  return llvm::StringSwitch<StringRef>(op)
      .Cases({"MatMul", "FusedMatMul", "Gemm", "FusedGemm", "Einsum"}, "w")
      .Cases({"Conv", "FusedConv", "ConvTranspose"}, "?ww?")
      .Case("DeformConv", "?w?w?")
      .Cases({"PRelu", "BiasGelu", "FastGelu"}, "?w")
      .Cases({"LayerNormalization", "SimplifiedLayerNormalization",
              "RMSNormalization", "InstanceNormalization",
              "GroupNormalization"},
             "?w")
      .Cases({"SkipLayerNormalization", "SkipSimplifiedLayerNormalization",
              "EmbedLayerNormalization"},
             "??w")
      .Case("BatchNormalization", "?wwm")
      .Cases({"RNN", "GRU", "LSTM"}, "?www-??w")
      .Case("Attention", node.domain() == "com.microsoft" ? "?ww?" : "?")
      .Case("MultiHeadAttention", "???w?")
      .Cases({"Identity", "Cast", "CastLike", "Transpose", "Reshape", "Flatten",
              "Squeeze", "Unsqueeze", "Slice", "Split"},
             "v-")
      .Cases({"Dropout", "Pad", "Resize", "Upsample"}, "?s")
      .Cases({"SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"}, "?s")
      .Cases({"NonMaxSuppression", "OneHot", "Range"}, "s")
      .Cases({"Shape", "Size", "EyeLike", "Equal", "Less", "LessOrEqual",
              "Greater", "GreaterOrEqual", "IsNaN", "IsInf", "ArgMax", "ArgMin",
              "NonZero"},
             "-")
      .Default("?");
}

static char getInputKind(const NodeProto &node, size_t position) {
  StringRef kinds = getInputKinds(node);
  return kinds[std::min(position, kinds.size() - 1)];
}

UseFinder::UseFinder(const onnx::ModelProto &model)
    : isFromTorch(model.producer_name() == "pytorch") {
  index(model.graph());
}

void UseFinder::index(const onnx::GraphProto &graph) {
  for (const TensorProto &tensor : graph.initializer())
    fixed.insert(tensor.name());
  for (const onnx::ValueInfoProto &output : graph.output())
    outputs.insert(output.name());
  for (const NodeProto &node : graph.node()) {
    bool givesFixed = node.op_type() == "Shape" ||
                      llvm::all_of(node.input(), [&](StringRef name) {
                        return isFixed(name);
                      });
    for (const onnx::AttributeProto &attribute : node.attribute()) {
      index(attribute.g());
      givesFixed &= !attribute.has_g();
    }
    for (auto [position, name] : llvm::enumerate(node.input()))
      users[name].emplace_back(&node, position);
    for (StringRef name : node.output())
      producers[name] = &node;
    if (givesFixed)
      fixed.insert_range(node.output());
  }
}

bool UseFinder::isView(const NodeProto &node, int position) const {
  return getInputKind(node, position) == 'v' ||
         (node.op_type() == "Concat" && node.output_size() == 1 &&
          isFixed(node.output(0)));
}

const NodeProto &UseFinder::getProducer(StringRef name) const {
  const NodeProto *node = producers.lookup(name);
  for (int depth = 0;
       depth < maxDepth && node && node->input_size() > 0 && isView(*node, 0);
       ++depth)
    node = producers.lookup(node->input(0));
  return node ? *node : NodeProto::default_instance();
}

/// Or a sum of such, as in a recurrent cell.
bool UseFinder::isProductWithoutBias(StringRef name, int depth) const {
  const NodeProto &node = getProducer(name);
  StringRef op = node.op_type();
  if (node.input_size() != 2)
    return false;
  if (op == "Add")
    return depth < maxDepth && isProductWithoutBias(node.input(0), depth + 1) &&
           isProductWithoutBias(node.input(1), depth + 1);
  return (op.ends_with("MatMul") || op == "Gemm" || op == "Einsum" ||
          op == "Conv" || op == "ConvTranspose") &&
         isFixed(node.input(0)) != isFixed(node.input(1));
}

/// Whether it is a quotient by a root of the data, or has one as a factor.
bool UseFinder::isNormalized(StringRef name, int depth) const {
  const NodeProto &node = getProducer(name);
  StringRef op = node.op_type();
  if (isFixed(name) || node.input_size() == 0 || depth == maxDepth)
    return false;
  if (op == "Mul")
    return llvm::any_of(node.input(), [&](StringRef factor) {
      return isNormalized(factor, depth + 1);
    });
  if (op == "Div" || op == "Reciprocal") {
    StringRef divisor = *node.input().rbegin();
    return !isFixed(divisor) && getProducer(divisor).op_type() == "Sqrt";
  }
  // Exporters make a group norm of the first.
  return op == "InstanceNormalization" || op == "MeanVarianceNormalization";
}

Use UseFinder::classifyArithmetic(const TensorProto &tensor,
                                  const NodeProto &node, int position) const {
  StringRef op = node.op_type(), other = node.input(1 - position);
  auto longAxes =
      llvm::count_if(tensor.dims(), [](int64_t size) { return size > 1; });
  auto result = users.find(node.output(0));
  if (op == "Add" && longAxes == 0 && result != users.end() &&
      llvm::all_of(result->second,
                   [](auto use) { return use.first->op_type() == "Sqrt"; }))
    return Use::Setting;
  if (tensor.dims().empty() || longAxes > 1 || (op == "Sub" && position == 1))
    return Use::Unclear;
  return isNormalized(other) || (op == "Add" && isProductWithoutBias(other))
             ? Use::Weight
             : Use::Unclear;
}

Use UseFinder::classify(const TensorProto &tensor, const NodeProto &node,
                        int position) const {
  StringRef op = node.op_type();
  if ((op == "Add" || op == "Sub" || op == "Mul") && node.input_size() == 2 &&
      node.output_size() == 1)
    return classifyArithmetic(tensor, node, position);
  if (op == "Gather" && position == 0 && tensor.dims_size() == 2)
    return Use::Weight;
  if ((op == "Clip" || op == "Pow") && position > 0 && tensor.dims().empty() &&
      !isFromTorch)
    return Use::Setting;
  switch (getInputKind(node, position)) {
  case 'w':
    return Use::Weight;
  case 'm':
    return Use::Statistic;
  case 's':
    return Use::Setting;
  case '-':
    return Use::None;
  default:
    return Use::Unclear;
  }
}

Use UseFinder::classify(const TensorProto &tensor) const {
  // Tools that simplify a model make initializers of such nodes.
  StringRef name = tensor.name();
  if (isFromTorch && name.contains("Constant") && name.ends_with("_output_0"))
    return Use::Setting;
  Use use = Use::None;
  llvm::SetVector<StringRef> views;
  views.insert(name);
  for (size_t next = 0; next < views.size(); ++next) {
    if (outputs.contains(views[next]))
      use = std::max(use, Use::Unclear);
    for (auto [node, position] : users.lookup(views[next])) {
      if (isView(*node, position))
        views.insert(node->output().begin(), node->output().end());
      else
        use = std::max(use, classify(tensor, *node, position));
    }
  }
  return use;
}

llvm::StringMap<Use> onnx_import::findUses(const onnx::ModelProto &model) {
  UseFinder finder(model);
  llvm::StringMap<Use> uses;
  for (const TensorProto &tensor : model.graph().initializer())
    uses[tensor.name()] = finder.classify(tensor);
  return uses;
}
