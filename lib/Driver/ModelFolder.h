// What the files of a Hugging Face or onnxruntime-genai folder say.

#ifndef DLC_LIB_DRIVER_MODELFOLDER_H
#define DLC_LIB_DRIVER_MODELFOLDER_H

#include "dlc/Driver/CompiledProgram.h"
#include "llvm/Support/Error.h"

namespace dlc {

/// The ONNX file of a folder that has no safetensors; otherwise `path` itself.
std::string findModelFile(const std::string &path);

/// From the folder that `model` is, or lies in.
llvm::Expected<Generation> readGeneration(const std::string &model);

} // namespace dlc

#endif // DLC_LIB_DRIVER_MODELFOLDER_H
