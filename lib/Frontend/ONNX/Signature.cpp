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

/// A name such as `x_dim0`.
static Dim nameDimension(StringRef input, size_t axis,
                         llvm::StringSet<> &takenNames) {
  std::string name = (input + "_dim" + Twine(axis)).str();
  while (!takenNames.insert(name).second)
    name += '_';
  return Dim::symbol(name);
}

static Shape importShape(const onnx::ValueInfoProto &input,
                         llvm::StringSet<> &takenNames) {
  Shape shape;
  for (const auto &dim : input.type().tensor_type().shape().dim()) {
    // Some exporters write -1 or "?" for a dimension that they do not know.
    if (dim.has_dim_value() && dim.dim_value() >= 0)
      shape.push_back(dim.dim_value());
    else if (dim.dim_param().empty() || dim.dim_param() == "?")
      shape.push_back(nameDimension(input.name(), shape.size(), takenNames));
    else if (StringRef(dim.dim_param()).starts_with("dlc."))
      refuse("the dimension '" + dim.dim_param() + "' has a reserved name");
    else
      shape.push_back(Dim::symbol(dim.dim_param()));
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
      refuse(owner + " is not a tensor; sequences, optionals and maps are "
                     "supported only inside a graph");
    const onnx::TypeProto::Tensor &type = input.type().tensor_type();
    Type elementType = importElementType(type.elem_type(), context, owner);
    if (!type.has_shape() && !options.shapes.contains(input.name()))
      refuse(owner + " has no shape; give it one with --shape");
    Shape declared = importShape(input, takenNames);
    Shape given(ArrayRef<int64_t>(options.shapes.lookup(input.name())));
    for (auto [axis, size] : llvm::enumerate(given)) {
      if (size != -1)
        continue;
      bool isUnnamed =
          axis < declared.size() && declared[axis].asAtom() &&
          declared[axis].asAtom()->name != type.shape().dim(axis).dim_param();
      size = isUnnamed ? declared[axis]
                       : nameDimension(input.name(), axis, takenNames);
    }
    inputs.push_back({input.name(), elementType,
                      type.has_shape() ? declared : given, given});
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

/// Refuses a given shape that contradicts the model or `--dim`.
static void checkGivenShape(const Input &input, const ImportOptions &options) {
  std::string clash =
      formatv("input '{0}' has the shape {1}, so it cannot be {2}", input.name,
              toString(input.shape), toString(input.given));
  if (input.given.size() != input.shape.size())
    refuse(clash);
  for (auto [dim, size] : llvm::zip(input.shape, input.given)) {
    const Atom *symbol = dim.asAtom();
    if (!symbol && dim != size)
      refuse(clash);
    if (symbol && options.dims.contains(symbol->name) &&
        size != options.dims.at(symbol->name))
      refuse(formatv("{0} while '{1}' is {2}", clash, symbol->name,
                     options.dims.at(symbol->name)));
  }
}

SmallVector<Input> onnx_import::importInputs(const onnx::GraphProto &graph,
                                             const ImportOptions &options,
                                             MLIRContext *context) {
  SmallVector<Input> inputs = readInputs(graph, options, context);
  checkOptions(inputs, options);

  llvm::StringMap<Shape> givenSizes;
  for (const Input &input : inputs) {
    if (!options.shapes.contains(input.name))
      continue;
    checkGivenShape(input, options);
    for (auto [dim, size] : llvm::zip(input.shape, input.given))
      if (const Atom *symbol = dim.asAtom())
        givenSizes[symbol->name].push_back(size);
  }
  llvm::StringMap<int64_t> fixed = options.dims;
  for (const auto &[name, sizes] : givenSizes)
    if (llvm::all_equal(sizes) && sizes.front().isConstant())
      fixed[name] = sizes.front().getConstantTerm();

  for (Input &input : inputs) {
    if (options.shapes.contains(input.name))
      input.shape = input.given;
    for (Dim &dim : input.shape)
      dim = substituteSymbols(dim, fixed);
    checkShape(input.shape, "input '" + input.name + "'");
  }
  return inputs;
}
