// The walk over a model's nodes, for a function that is not the model's own.

#ifndef DLC_LIB_FRONTEND_ONNX_IMPORTER_H
#define DLC_LIB_FRONTEND_ONNX_IMPORTER_H

#include "Refusal.h"
#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "onnx/onnx_pb.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/SaveAndRestore.h"

namespace dlc::onnx_import {

/// Builds the outputs, given values for some names. It uses up the model's
/// tensors. `assigned` is as for `ONNXLayer::call`.
SmallVector<Value> importNodes(graph::GraphBuilder &b, StringRef path,
                               onnx::ModelProto &model,
                               ArrayRef<std::pair<StringRef, Value>> given,
                               llvm::MapVector<Value, Value> *assigned);

/// Makes a refusal the builder's failure, and stops `work` at either.
inline LogicalResult catchRefusal(graph::GraphBuilder &b,
                                  function_ref<void()> work) {
  llvm::SaveAndRestore<std::function<void()>> stopping(
      b.onFailure, [] { throw Reported(); });
  try {
    work();
    return success();
  } catch (const Reported &) {
    return failure();
  } catch (const std::exception &error) {
    b.onFailure = nullptr;
    b.fail(error.what());
    return failure();
  }
}

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_IMPORTER_H
