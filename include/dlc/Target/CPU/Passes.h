// Passes that fit kernels to a processor and lower them.

#ifndef DLC_TARGET_CPU_PASSES_H
#define DLC_TARGET_CPU_PASSES_H

#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dlc::cpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dlc/Target/CPU/Passes.h.inc"

} // namespace dlc::cpu

#endif // DLC_TARGET_CPU_PASSES_H
