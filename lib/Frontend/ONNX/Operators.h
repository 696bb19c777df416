// Finds what implements a node: an import rule, or a function of other nodes.

#ifndef DLC_LIB_FRONTEND_ONNX_OPERATORS_H
#define DLC_LIB_FRONTEND_ONNX_OPERATORS_H

#include "Rules/Rules.h"
#include "onnx/defs/schema.h"

#include <set>

namespace dlc::onnx_import {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// The version of the standard opset that a model or function imports, or 0.
int getOpset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>
                 &imports);

struct Operator {
  /// Null for a function of the model's own.
  const onnx::OpSchema *schema = nullptr;
  Rule::Import rule = nullptr;
  /// What to import instead if there is no rule, with its attributes bound.
  std::optional<onnx::FunctionProto> body;
};

class Operators {
public:
  explicit Operators(const onnx::ModelProto &model);

  /// Refuses the model, naming all the operators in it that are unsupported.
  void checkSupported();

  /// Checks the node against its schema. An absent input is null.
  Operator resolve(const onnx::NodeProto &node, int opset,
                   ArrayRef<Value> inputs) const;

private:
  const onnx::FunctionProto *findFunction(const onnx::NodeProto &node) const;
  void collectUnsupported(const Nodes &nodes, int opset,
                          std::set<std::string> &names);
  bool isSupported(const onnx::NodeProto &node, int opset);

  const onnx::ModelProto &model;
  std::map<std::array<StringRef, 3>, const onnx::FunctionProto *> functions;
  DenseSet<const onnx::FunctionProto *> checkedFunctions;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_OPERATORS_H
