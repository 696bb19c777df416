// Finds what implements a node: an import rule, or a function of other nodes.

#ifndef DLC_LIB_FRONTEND_ONNX_OPERATORS_H
#define DLC_LIB_FRONTEND_ONNX_OPERATORS_H

#include "Rules/Rules.h"
#include "onnx/defs/schema.h"

#include <set>

namespace dlc::onnx_import {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// The version of each domain that a model or function imports. The standard's
/// own has the empty name. A function may leave some to its caller.
using Opsets = llvm::StringMap<int>;
Opsets getOpsets(
    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &imports,
    const Opsets &ofCaller = {});

struct Operator {
  /// Null for a function of the model's own.
  const onnx::OpSchema *schema = nullptr;
  const Rule *rule = nullptr;
  /// What to import instead if there is no rule, with its attributes bound.
  std::optional<onnx::FunctionProto> body;
};

class Operators {
public:
  explicit Operators(const onnx::ModelProto &model);

  /// Refuses the model, naming all the operators in it that are unsupported.
  void checkSupported();

  /// Checks the node against its schema. An absent input is null.
  Operator resolve(onnx::NodeProto &node, const Opsets &opsets,
                   Data &inputs) const;

private:
  const onnx::FunctionProto *findFunction(const onnx::NodeProto &node) const;
  void collectUnsupported(const Nodes &nodes, const Opsets &opsets,
                          std::set<std::string> &names);
  bool isSupported(const onnx::NodeProto &node, const Opsets &opsets);

  const onnx::ModelProto &model;
  std::map<std::array<StringRef, 3>, const onnx::FunctionProto *> functions;
  DenseSet<const onnx::FunctionProto *> checkedFunctions;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_OPERATORS_H
