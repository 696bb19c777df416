// Adds nodes to an ONNX graph, also for the formulas of sizes.

#ifndef DLC_LIB_TARGET_ONNX_GRAPHWRITER_H
#define DLC_LIB_TARGET_ONNX_GRAPHWRITER_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "onnx/defs/attr_proto_util.h"
#include "llvm/ADT/StringSet.h"

namespace dlc::onnx_export {

/// Of a value in the ONNX graph.
using Name = std::string;
using Ints = std::vector<int64_t>;

/// What all graphs of a model share.
struct Names {
  Name make(StringRef hint);

  llvm::StringSet<> taken;
};

/// Throws `std::runtime_error` at what ONNX cannot express. A copy writes a
/// subgraph.
struct GraphWriter {
  onnx::NodeProto &addNode(StringRef type, ArrayRef<Name> inputs,
                           size_t outputs = 1);
  Name add(StringRef type, ArrayRef<Name> inputs,
           ArrayRef<onnx::AttributeProto> attributes = {});
  Name cast(const Name &x, Type type);
  Name transpose(const Name &x, const Ints &order);
  Name reshape(const Name &x, ArrayRef<Dim> shape);

  /// `bytes` has a byte or more for each element.
  Name constant(int32_t type, ArrayRef<int64_t> shape, ArrayRef<char> bytes);
  Name integers(ArrayRef<int64_t> values);
  Name scalar(Type type, double value);

  /// An `int64` scalar, or a tensor if `indices` are.
  Name evaluate(const Dim &formula, ArrayRef<Name> indices = {});
  Name evaluateAtom(const Atom &atom, ArrayRef<Name> indices);
  Name list(ArrayRef<Dim> formulas);
  /// 0, 1, 2, ...
  Name count(const Dim &size);

  onnx::GraphProto *graph;
  Names &names;
  /// The names of sizes, and the formulas that have been evaluated.
  std::map<Dim, Name, DimLess> sizes;
};

} // namespace dlc::onnx_export

#endif // DLC_LIB_TARGET_ONNX_GRAPHWRITER_H
