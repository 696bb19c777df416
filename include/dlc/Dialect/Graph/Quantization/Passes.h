// The pass that quantises a float model.

#ifndef DLC_DIALECT_GRAPH_QUANTIZATION_PASSES_H
#define DLC_DIALECT_GRAPH_QUANTIZATION_PASSES_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/Pass/Pass.h"

namespace dlc::graph {

enum class QuantizedType : uint8_t { Int8, Int4 };

inline llvm::cl::ValuesClass getQuantizedTypeValues() {
  return llvm::cl::values(
      clEnumValN(QuantizedType::Int8, "int8", "Weights and activations"),
      clEnumValN(QuantizedType::Int4, "int4",
                 "The weights of matmuls, in blocks"));
}

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dlc/Dialect/Graph/Quantization/Passes.h.inc"

} // namespace dlc::graph

#endif // DLC_DIALECT_GRAPH_QUANTIZATION_PASSES_H
