// Which values a node uses, and an order of nodes in which each has them.

#ifndef DLC_LIB_FRONTEND_ONNX_NODEORDER_H
#define DLC_LIB_FRONTEND_ONNX_NODEORDER_H

#include "dlc/Support/LLVM.h"
#include "onnx/onnx_pb.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/StringSet.h"

namespace dlc::onnx_import {

/// Its inputs, and what its subgraphs take from around them.
SmallVector<StringRef> getUsedNames(const onnx::NodeProto &node);

/// Those that no output needs. Gives the names that are still used.
llvm::StringSet<> dropUnusedNodes(onnx::GraphProto &graph);

/// Moves nodes before their users, in all graphs and functions. Converters
/// often append theirs.
void sortNodes(onnx::ModelProto &model);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_NODEORDER_H
