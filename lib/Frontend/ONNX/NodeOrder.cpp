// Which values a node uses, and an order of nodes in which each has them.

#include "NodeOrder.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

using namespace dlc;
using namespace dlc::onnx_import;

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

static void addFreeNames(const onnx::GraphProto &graph,
                         SmallVector<StringRef> &names) {
  llvm::StringSet<> own;
  for (const onnx::ValueInfoProto &input : graph.input())
    own.insert(input.name());
  for (const onnx::TensorProto &tensor : graph.initializer())
    own.insert(tensor.name());
  for (const onnx::NodeProto &node : graph.node())
    own.insert_range(node.output());

  for (const onnx::NodeProto &node : graph.node())
    for (StringRef name : getUsedNames(node))
      if (own.insert(name).second)
        names.push_back(name);
  for (const onnx::ValueInfoProto &output : graph.output())
    if (own.insert(output.name()).second)
      names.push_back(output.name());
}

SmallVector<StringRef> onnx_import::getUsedNames(const onnx::NodeProto &node) {
  SmallVector<StringRef> names(node.input().begin(), node.input().end());
  llvm::erase(names, "");
  for (const onnx::AttributeProto &attribute : node.attribute())
    if (attribute.has_g())
      addFreeNames(attribute.g(), names);
  return names;
}

llvm::StringSet<> onnx_import::dropUnusedNodes(onnx::GraphProto &graph) {
  llvm::StringSet<> needed;
  for (const onnx::ValueInfoProto &output : graph.output())
    needed.insert(output.name());
  auto isUnused = [&](const onnx::NodeProto &node) {
    return llvm::none_of(node.output(),
                         [&](StringRef name) { return needed.contains(name); });
  };
  for (const onnx::NodeProto &node : llvm::reverse(graph.node()))
    if (!isUnused(node))
      needed.insert_range(getUsedNames(node));
  llvm::erase_if(*graph.mutable_node(), isUnused);
  return needed;
}

/// Depth first, so that nodes in order stay as they are. In a cycle, importing
/// then misses a value.
static void sortTopologically(Nodes &nodes) {
  llvm::StringMap<onnx::NodeProto *> producers;
  for (onnx::NodeProto &node : nodes) {
    for (StringRef name : node.output())
      producers.try_emplace(name, &node);
    for (onnx::AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.has_g())
        sortTopologically(*attribute.mutable_g()->mutable_node());
  }

  DenseSet<onnx::NodeProto *> seen;
  SmallVector<onnx::NodeProto *> sorted;
  std::vector<std::pair<onnx::NodeProto *, SmallVector<StringRef>>> stack;
  auto visit = [&](onnx::NodeProto *node) {
    if (node && seen.insert(node).second)
      stack.emplace_back(node, getUsedNames(*node));
  };
  for (onnx::NodeProto &node : nodes)
    for (visit(&node); !stack.empty();) {
      if (auto &[top, names] = stack.back(); names.empty()) {
        sorted.push_back(top);
        stack.pop_back();
      } else {
        visit(producers.lookup(names.pop_back_val()));
      }
    }
  llvm::copy(sorted, nodes.pointer_begin());
}

void onnx_import::sortNodes(onnx::ModelProto &model) {
  sortTopologically(*model.mutable_graph()->mutable_node());
  for (onnx::FunctionProto &function : *model.mutable_functions())
    sortTopologically(*function.mutable_node());
}
