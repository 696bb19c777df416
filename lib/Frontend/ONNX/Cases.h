// Imports nodes whose ranks depend on a size or on data.
//
// A rule that must know a condition asks `Node::decide`. The nodes that depend
// on the answer are then imported once for each, as the sides of a branch that
// ends where their ranks agree again. If they cannot be imported for one
// answer, only the calls that give it fail.

#ifndef DLC_LIB_FRONTEND_ONNX_CASES_H
#define DLC_LIB_FRONTEND_ONNX_CASES_H

#include "Scope.h"

namespace dlc::onnx_import {

using ImportNode = function_ref<void(onnx::NodeProto &, Scope &)>;

/// `outputs` are the names that are needed after the last node.
void importCases(Session &session, Nodes &nodes, ArrayRef<StringRef> outputs,
                 Scope &scope, ImportNode importNode);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_CASES_H
