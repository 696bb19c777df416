// What PyTorch's two exporters say of a model's parameters, and do to them.

#include "TorchExport.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

#include <onnx/onnx_pb.h>

using namespace dlc;
using namespace dlc::onnx_import;

static StringRef getProperty(const auto &owner, StringRef key) {
  for (const onnx::StringStringEntryProto &entry : owner.metadata_props())
    if (entry.key() == key)
      return entry.value();
  return {};
}

static StringRef getSignatureText(const onnx::ModelProto &model) {
  return getProperty(model.graph(),
                     "pkg.torch.export.ExportedProgram.graph_signature");
}

llvm::StringMap<std::string>
onnx_import::untieParameters(onnx::ModelProto &model) {
  llvm::StringMap<std::string> originals;
  if (model.producer_name() != "pytorch" || !getSignatureText(model).empty())
    return originals;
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
    originals[node.output(0)] = node.input(0);
    return true;
  };
  auto &nodes = *graph.mutable_node();
  nodes.erase(std::remove_if(nodes.begin(), nodes.end(), untie), nodes.end());
  return originals;
}

/// The names in the PyTorch node that this came from: its own, and then its
/// arguments, as in `%linear = call_function[...](args = (%x, %p_weight))`.
static SmallVector<StringRef> getSourceNames(const onnx::NodeProto &node) {
  SmallVector<StringRef> names;
  for (StringRef piece : llvm::drop_begin(
           llvm::split(getProperty(node, "pkg.torch.onnx.fx_node"), '%')))
    names.push_back(
        piece.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; }));
  return names;
}

StringRef onnx_import::getTorchOperator(const onnx::NodeProto &node) {
  StringRef source = getProperty(node, "pkg.torch.onnx.fx_node");
  return source.split("torch.ops.aten.").second.split('.').first;
}

/// Every export drops parameters that are unused or are another's second name,
/// so only an optimized one has lost any. The file does not say which it is.
/// The optimizer leaves no `Constant` node, and shows in new initializers, in
/// rewritten nodes, and in arguments that are gone.
static bool isOptimized(const onnx::GraphProto &graph,
                        const TorchSignature &signature,
                        llvm::StringSet<> present) {
  if (llvm::any_of(graph.node(), [](const onnx::NodeProto &node) {
        return node.op_type() == "Constant";
      }))
    return false;
  for (const onnx::TensorProto &tensor : graph.initializer())
    if (!signature.kinds.contains(tensor.name()))
      return true;
  for (const onnx::NodeProto &node : graph.node()) {
    if (!getProperty(node, "pkg.onnxscript.rewriter.rule_name").empty())
      return true;
    for (auto [position, name] : llvm::enumerate(getSourceNames(node)))
      if (present.insert(name).second && position > 0 &&
          !name.starts_with("getitem"))
        return true;
  }
  return false;
}

std::optional<TorchSignature>
TorchSignature::read(const onnx::ModelProto &model) {
  StringRef text = getSignatureText(model);
  if (text.empty())
    return std::nullopt;
  const onnx::GraphProto &graph = model.graph();
  llvm::StringSet<> initializers;
  for (const onnx::TensorProto &tensor : graph.initializer())
    initializers.insert(tensor.name());

  // A line is like `p_fc_weight: PARAMETER target='fc.weight'`.
  llvm::Regex format("^ *([^ ]+): ([A-Z_]+)( target='([^']*)')?");
  TorchSignature signature;
  llvm::StringSet<> present, missing;
  llvm::StringMap<StringRef> arguments;
  for (StringRef line : llvm::split(text, '\n')) {
    SmallVector<StringRef> parts;
    if (!format.match(line, &parts))
      continue;
    StringRef argument = parts[1], kind = parts[2], name = parts[4];
    if (kind == "BUFFER_MUTATION")
      signature.kinds[name] = Kind::ChangedBuffer;
    if (kind == "USER_INPUT")
      present.insert(argument);
    if (kind != "PARAMETER" && kind != "BUFFER" && kind != "CONSTANT_TENSOR")
      continue;
    signature.kinds[name] = kind == "PARAMETER" ? Kind::Parameter
                            : kind == "BUFFER"  ? Kind::Buffer
                                                : Kind::Constant;
    arguments[name] = argument;
    if (initializers.contains(name)) {
      present.insert(argument);
    } else if (kind == "PARAMETER" || name.ends_with("running_mean") ||
               name.ends_with("running_var")) {
      missing.insert(argument);
      signature.lost.push_back(name.str());
    }
  }
  if (!isOptimized(graph, signature, std::move(present))) {
    signature.lost.clear();
    return signature;
  }

  for (const onnx::NodeProto &node : graph.node()) {
    SmallVector<StringRef> names = getSourceNames(node);
    if (llvm::any_of(names, [&](auto name) { return missing.contains(name); }))
      for (StringRef input : node.input())
        if (initializers.contains(input) &&
            !llvm::is_contained(names, arguments.lookup(input)))
          signature.standIns.insert(input);
  }
  return signature;
}
