// Passes on the graph dialect.

#ifndef DLC_DIALECT_GRAPH_TRANSFORMS_PASSES_H
#define DLC_DIALECT_GRAPH_TRANSFORMS_PASSES_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/Pass/Pass.h"

namespace dlc::graph {

enum class Precision : uint8_t { FP32, TF32, FP16, BF16 };

inline llvm::cl::ValuesClass getPrecisionValues() {
  return llvm::cl::values(
      clEnumValN(Precision::FP32, "fp32", "Round nothing"),
      clEnumValN(Precision::TF32, "tf32", "10 bits of fraction, full range"),
      clEnumValN(Precision::FP16, "fp16", "10 bits of fraction, up to 65,504"),
      clEnumValN(Precision::BF16, "bf16", "7 bits of fraction, full range"));
}

/// What `graph-guard-updates` does to a function that assigns.
void checkRisksEarly(mlir::func::FuncOp function);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_TRANSFORMS_PASSES_H
