// Reads a model's file, binary or text.

#ifndef DLC_LIB_FRONTEND_ONNX_MODELFILE_H
#define DLC_LIB_FRONTEND_ONNX_MODELFILE_H

#include "dlc/Support/LLVM.h"
#include "onnx/onnx_pb.h"

namespace dlc::onnx_import {

/// Refuses a file that is not a whole model.
onnx::ModelProto readModel(StringRef path);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_MODELFILE_H
