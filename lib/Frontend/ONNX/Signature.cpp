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

const onnx::TypeProto::Tensor &
onnx_import::getInnerType(const onnx::TypeProto &type) {
  return type.has_optional_type()
             ? getInnerType(type.optional_type().elem_type())
         : type.has_sequence_type()
             ? type.sequence_type().elem_type().tensor_type()
             : type.tensor_type();
}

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
  for (const auto &dim : getInnerType(input.type()).shape().dim()) {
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

/// An initializer that is not listed among the inputs keeps its own type.
static std::vector<onnx::ValueInfoProto>
listInputs(const onnx::GraphProto &graph, const ImportOptions &options) {
  llvm::StringMap<onnx::ValueInfoProto> initializers;
  for (const onnx::TensorProto &tensor : graph.initializer()) {
    onnx::ValueInfoProto &input = initializers[tensor.name()];
    input.set_name(tensor.name());
    onnx::TypeProto::Tensor &type =
        *input.mutable_type()->mutable_tensor_type();
    type.set_elem_type(tensor.data_type());
    onnx::TensorShapeProto &shape = *type.mutable_shape();
    for (int64_t size : tensor.dims())
      shape.add_dim()->set_dim_value(size);
  }

  std::vector<onnx::ValueInfoProto> inputs;
  for (const onnx::ValueInfoProto &input : graph.input())
    if (initializers.contains(input.name()))
      initializers[input.name()] = input;
    else
      inputs.push_back(input);
  for (StringRef name : options.overridden) {
    if (!initializers.contains(name))
      refuse("the model has no initializer '" + name + "' to override");
    inputs.push_back(initializers[name]);
  }
  return inputs;
}

static StringRef getForm(const onnx::TypeProto &type) {
  if (type.has_optional_type() &&
      type.optional_type().elem_type().has_tensor_type())
    return "optional";
  if (!type.has_tensor_type())
    return "sequence";
  return type.tensor_type().elem_type() == onnx::TensorProto::STRING ? "text"
                                                                     : "";
}

static std::vector<Input>
readInputs(ArrayRef<onnx::ValueInfoProto> declaredInputs,
           const ImportOptions &options, llvm::StringSet<> &takenNames,
           MLIRContext *context) {
  for (const onnx::ValueInfoProto &input : declaredInputs)
    for (const auto &dim : getInnerType(input.type()).shape().dim())
      takenNames.insert(dim.dim_param());

  std::vector<Input> inputs;
  for (const onnx::ValueInfoProto &input : declaredInputs) {
    std::string owner = "input '" + input.name() + "'";
    const onnx::TypeProto::Tensor &type = getInnerType(input.type());
    if (!input.type().has_tensor_type() && !type.has_elem_type())
      refuse(owner + " is not a tensor, nor a sequence or an optional of them");
    StringRef form = getForm(input.type());
    Type elementType = importElementType(
        form == "text" ? onnx::TensorProto::INT64 : type.elem_type(), context,
        owner);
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
                      type.has_shape() ? declared : given, given, form});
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
  // Some exporters write an empty shape for one that they do not know.
  if (input.shape.empty())
    return;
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

std::vector<Input> onnx_import::importInputs(const onnx::GraphProto &graph,
                                             const ImportOptions &options,
                                             MLIRContext *context) {
  llvm::StringSet<> takenNames;
  std::vector<Input> inputs =
      readInputs(listInputs(graph, options), options, takenNames, context);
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

  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    Input &input = inputs[i];
    if (input.form != "sequence" && input.form != "optional")
      continue;
    Input shapes{getShapesName(input.name),
                 mlir::IntegerType::get(context, 64)};
    shapes.shape = {nameDimension(shapes.name, 0, takenNames),
                    std::ssize(input.shape)};
    input.shape = {nameDimension(input.name, 0, takenNames)};
    inputs.insert(inputs.begin() + ++i, shapes);
  }
  return inputs;
}
