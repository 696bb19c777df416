// Works out the types of a model's inputs.

#ifndef DLC_LIB_FRONTEND_ONNX_SIGNATURE_H
#define DLC_LIB_FRONTEND_ONNX_SIGNATURE_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "dlc/Frontend/ONNX/Import.h"
#include "onnx/onnx_pb.h"

namespace dlc::onnx_import {

struct Input {
  StringRef name;
  Type elementType;
  Shape shape;
  /// What the options say of it, if anything.
  Shape given;
};

/// The inputs that have no initializer, with the sizes that the options fix.
SmallVector<Input> importInputs(const onnx::GraphProto &graph,
                                const ImportOptions &options,
                                MLIRContext *context);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_SIGNATURE_H
