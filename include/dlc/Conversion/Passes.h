// Conversions from one stage of the pipeline to the next.

#ifndef DLC_CONVERSION_PASSES_H
#define DLC_CONVERSION_PASSES_H

#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dlc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dlc/Conversion/Passes.h.inc"

/// What a target can do with the kernels that fusion writes.
using FusionOptions = ConvertGraphToKernelPassOptions;

} // namespace dlc

#endif // DLC_CONVERSION_PASSES_H
