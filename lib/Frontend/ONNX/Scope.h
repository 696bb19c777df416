// The names of a graph, or of one call of a function.

#ifndef DLC_LIB_FRONTEND_ONNX_SCOPE_H
#define DLC_LIB_FRONTEND_ONNX_SCOPE_H

#include "Datum.h"
#include "Operators.h"

namespace dlc::onnx_import {

struct Scope {
  void define(StringRef name, const Datum &datum) {
    if (initializers.contains(name) || !values.try_emplace(name, datum).second)
      refuseModel("the value '" + name + "' is defined twice");
  }

  Opsets opsets;
  mlir::Block *block;
  /// That of the graph around a subgraph.
  Scope *parent = nullptr;
  /// An optional input that a call leaves out is null.
  llvm::StringMap<Datum> values;
  /// An initializer becomes a constant when it is first used.
  llvm::StringMap<onnx::TensorProto *> initializers;
  /// Optional outputs that no rule gives, and their operators. Exporters name
  /// them even where nothing uses them.
  llvm::StringMap<std::string> unsupported;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_SCOPE_H
