// Between what an ONNX model takes and gives, and the tensors of a library.

#ifndef DLC_LIB_FRONTEND_ONNX_INTERFACE_H
#define DLC_LIB_FRONTEND_ONNX_INTERFACE_H

#include "Datum.h"
#include "Signature.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include <map>

namespace dlc::onnx_import {

/// Names the function's arguments, and gives what each input of the model is.
std::vector<std::pair<StringRef, Datum>> bindInputs(graph::GraphBuilder &b,
                                                    mlir::func::FuncOp function,
                                                    ArrayRef<Input> inputs);

/// Ends the function. `vocabulary` has the strings that numbers stand for.
void returnOutputs(graph::GraphBuilder &b, mlir::func::FuncOp function,
                   const onnx::GraphProto &graph, ArrayRef<Datum> outputs,
                   ArrayRef<StringRef> vocabulary);

/// The entries `declared` and `model.KEY` of a library's metadata.
std::map<std::string, std::string> describeModel(const onnx::ModelProto &model);

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_INTERFACE_H
