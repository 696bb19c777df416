// Tells the weights that are learnt from initializers that are only constants.

#include "Parameters.h"
#include "dlc/Runtime/ElementTypes.h"
#include "dlc/Support/LLVM.h"
#include "llvm/Support/JSON.h"

#include <onnx/onnx_pb.h>

using namespace dlc;
using onnx::TensorProto;

namespace {
struct Uses {
  void collect(const onnx::GraphProto &graph);

  llvm::StringSet<> quantised;
  llvm::StringSet<> settings;
};
} // namespace

void Uses::collect(const onnx::GraphProto &graph) {
  for (const onnx::NodeProto &node : graph.node()) {
    StringRef op = node.op_type();
    if (op.contains_insensitive("quantize") || op.starts_with("QLinear") ||
        op.ends_with("Integer") || op.ends_with("NBits"))
      quantised.insert_range(node.input());
    if (!node.input().empty() &&
        llvm::is_contained({"Clip", "Dropout", "NonMaxSuppression", "OneHot",
                            "Pad", "Pow", "Resize", "Upsample"},
                           op))
      settings.insert_range(llvm::drop_begin(node.input()));
    for (const onnx::AttributeProto &attribute : node.attribute())
      collect(attribute.g());
  }
}

bool onnx_import::holdsFloats(const TensorProto &tensor) {
  return StringRef(getElementTypeInfo(tensor.data_type()).name)
      .contains("float");
}

bool onnx_import::canBeStored(const TensorProto &tensor) {
  return getElementTypeInfo(tensor.data_type()).safetensorsName &&
         llvm::json::isUTF8(tensor.name()) && tensor.name() != "__metadata__" &&
         !StringRef(tensor.name()).contains('\0');
}

llvm::StringSet<> onnx_import::findParameters(const onnx::GraphProto &graph) {
  Uses uses;
  uses.collect(graph);
  llvm::StringSet<> parameters;
  for (const TensorProto &tensor : graph.initializer()) {
    if (((holdsFloats(tensor) && tensor.dims_size() > 0) ||
         uses.quantised.contains(tensor.name())) &&
        !uses.settings.contains(tensor.name()) &&
        !llvm::is_contained(tensor.dims(), 0) && canBeStored(tensor))
      parameters.insert(tensor.name());
  }
  return parameters;
}
