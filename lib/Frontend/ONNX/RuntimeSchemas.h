// Schemas for the operators that ONNX Runtime's optimiser and quantiser write.

#ifndef DLC_LIB_FRONTEND_ONNX_RUNTIMESCHEMAS_H
#define DLC_LIB_FRONTEND_ONNX_RUNTIMESCHEMAS_H

#include "dlc/Support/LLVM.h"

#include "onnx/defs/schema.h"

namespace dlc::onnx_import {

/// Takes a name such as "com.microsoft.Gelu". Null if there is none.
const onnx::OpSchema *findRuntimeSchema(StringRef name);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_RUNTIMESCHEMAS_H
