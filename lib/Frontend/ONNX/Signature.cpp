// Works out the types of a model's inputs.

#include "Signature.h"
#include "Refusal.h"
#include "Tensors.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace dlc;
using namespace dlc::onnx_import;
using llvm::formatv;

/// Gives each dynamic dimension without a name one such as `x_dim0`.
static Shape importShape(const onnx::ValueInfoProto &input,
                         llvm::StringSet<> &takenNames) {
  Shape shape;
  for (const auto &dim : input.type().tensor_type().shape().dim()) {
    // Some exporters write -1 or "?" for a dimension that they do not know.
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      shape.push_back(dim.dim_value());
      continue;
    }
    std::string name = dim.dim_param();
    if (name.empty() || name == "?") {
      name = input.name() + "_dim" + std::to_string(shape.size());
      while (!takenNames.insert(name).second)
        name += '_';
    }
    shape.push_back(Dim::symbol(name));
  }
  return shape;
}

static SmallVector<Input> readInputs(const onnx::GraphProto &graph,
                                     const ImportOptions &options,
                                     MLIRContext *context) {
  llvm::StringSet<> initializers;
  for (const onnx::TensorProto &tensor : graph.initializer())
    initializers.insert(tensor.name());
  llvm::StringSet<> takenNames;
  for (const onnx::ValueInfoProto &input : graph.input())
    for (const auto &dim : input.type().tensor_type().shape().dim())
      takenNames.insert(dim.dim_param());

  SmallVector<Input> inputs;
  for (const onnx::ValueInfoProto &input : graph.input()) {
    if (initializers.contains(input.name()))
      continue;
    std::string owner = "input '" + input.name() + "'";
    if (!input.type().has_tensor_type())
      refuse(owner + " is not a tensor, which is not supported");
    const onnx::TypeProto::Tensor &type = input.type().tensor_type();
    Type elementType = importElementType(type.elem_type(), context, owner);
    if (!type.has_shape() && !options.shapes.contains(input.name()))
      refuse(owner + " has no shape; give it one with --shape");
    inputs.push_back({input.name(), elementType,
                      type.has_shape()
                          ? importShape(input, takenNames)
                          : Shape(ArrayRef(options.shapes.at(input.name())))});
  }
  return inputs;
}

static void checkName(StringRef name, ArrayRef<StringRef> names,
                      StringRef kind) {
  if (llvm::is_contained(names, name))
    return;
  refuse("the model has no " + kind + " '" + name + "'; it has " +
         (names.empty() ? "none" : "'" + llvm::join(names, "', '") + "'"));
}

static void checkOptions(ArrayRef<Input> inputs, const ImportOptions &options) {
  SmallVector<StringRef> inputNames;
  llvm::SetVector<StringRef> dimNames;
  for (const Input &input : inputs) {
    inputNames.push_back(input.name);
    for (const Dim &dim : input.shape)
      if (const Atom *symbol = dim.asAtom())
        dimNames.insert(symbol->name);
  }
  for (const auto &[name, size] : options.dims) {
    checkName(name, dimNames.getArrayRef(), "dynamic dimension");
    checkShape(Dim(size), "dimension '" + name + "'");
  }
  for (StringRef name : options.shapes.keys())
    checkName(name, inputNames, "input");
}

/// Adds to `sizes` the named dimensions that `shape` fixes.
static void bindShape(const Input &input, ArrayRef<int64_t> shape,
                      llvm::StringMap<int64_t> &sizes) {
  std::string clash =
      formatv("input '{0}' has the shape {1}, so it cannot be {2}", input.name,
              toString(input.shape), toString(Shape(shape)));
  if (shape.size() != input.shape.size())
    refuse(clash);
  for (auto [dim, size] : llvm::zip(input.shape, shape)) {
    const Atom *symbol = dim.asAtom();
    if (!symbol && dim != size)
      refuse(clash);
    if (symbol && sizes.try_emplace(symbol->name, size).first->second != size)
      refuse(formatv("{0} while '{1}' is {2}", clash, symbol->name,
                     sizes.at(symbol->name)));
  }
}

SmallVector<Input> onnx_import::importInputs(const onnx::GraphProto &graph,
                                             const ImportOptions &options,
                                             MLIRContext *context) {
  SmallVector<Input> inputs = readInputs(graph, options, context);
  checkOptions(inputs, options);
  llvm::StringMap<int64_t> sizes = options.dims;
  for (const Input &input : inputs)
    if (options.shapes.contains(input.name))
      bindShape(input, options.shapes.at(input.name), sizes);
  for (Input &input : inputs) {
    for (Dim &dim : input.shape)
      dim = substituteSymbols(dim, sizes);
    checkShape(input.shape, "input '" + input.name + "'");
  }
  return inputs;
}
