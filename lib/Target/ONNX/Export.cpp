// Writes each primitive as ONNX nodes.

#include "dlc/Target/ONNX/Export.h"
#include "GraphWriter.h"
#include "dlc/Support/ElementTypes.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_export;
using onnx::MakeAttribute;

namespace {
class Exporter : public GraphWriter {
public:
  Exporter(GraphWriter writer, DenseMap<Value, Name> &values, Location &place)
      : GraphWriter(std::move(writer)), values(values), place(place) {}

  void writeBlock(mlir::Block &block);
  Name get(Value value);

private:
  Name write(ConstantOp op);
  Name write(SizesOp op) { return reshape(list(op.getValues()), getShape(op)); }
  Name write(IotaOp op) { return count(getShape(op).front()); }
  Name write(ElementwiseOp op);
  Name write(ReshapeOp op) { return reshape(get(op.getInput()), getShape(op)); }
  Name write(TransposeOp op) {
    return transpose(get(op.getInput()), op.getPermutation());
  }
  Name write(SliceOp op);
  Name write(ReindexOp op);
  Name write(PadOp op);
  Name write(ConcatOp op) {
    return add("Concat", getAll(op.getInputs()),
               MakeAttribute("axis", op.getAxis()));
  }
  Name write(GatherOp op);
  Name write(ScatterOp op);
  Name write(ReduceOp op);
  Name write(ScanOp op);
  Name write(SortOp op);
  Name write(PoolOp op);
  Name write(SoftmaxOp op) {
    return add("Softmax", get(op.getInput()),
               MakeAttribute("axis", op.getAxis()));
  }
  Name write(NormalizeOp op);
  Name write(MatMulOp op) { return add("MatMul", getAll(op.getOperands())); }
  Name write(ConvOp op);
  void writeBind(BindOp op);
  void writeLoop(LoopOp op);

  SmallVector<Name> getAll(ValueRange range) {
    return llvm::map_to_vector(range, [&](Value value) { return get(value); });
  }
  Name applyNearZero(Fn fn, const Name &x, Type type);

  DenseMap<Value, Name> &values;
  /// Of the operation that is being written.
  Location &place;
};
} // namespace

/// With `isExact` the sizes are stated, and otherwise only the rank.
static void declare(onnx::ValueInfoProto &info, const Name &name,
                    Type elementType, ArrayRef<Dim> shape, bool isExact) {
  info.set_name(name);
  onnx::TypeProto::Tensor &type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(*getTypeNumber(elementType));
  onnx::TensorShapeProto &sizes = *type.mutable_shape();
  for (const Dim &size : shape) {
    onnx::TensorShapeProto::Dimension &dim = *sizes.add_dim();
    const Atom *atom = size.asAtom();
    if (isExact && size.isConstant())
      dim.set_dim_value(size.getConstantTerm());
    else if (isExact)
      dim.set_dim_param(atom && atom->kind == Atom::Kind::Symbol ? atom->name
                                                                 : size.str());
  }
}

Name Exporter::get(Value value) {
  // Only here, since most are operands that ONNX broadcasts by itself.
  if (auto op = value.getDefiningOp<BroadcastOp>())
    return add("Expand", {get(op.getInput()), list(getShape(op))});
  return values.at(value);
}

void Exporter::writeBlock(mlir::Block &block) {
  for (Operation &op : block.without_terminator()) {
    place = op.getLoc();
    llvm::TypeSwitch<Operation *>(&op)
        .Case<AssertOp, BroadcastOp, PrintOp>([](auto) {})
        .Case([&](BindOp bind) { writeBind(bind); })
        .Case([&](LoopOp loop) { writeLoop(loop); })
        .Case<ConstantOp, SizesOp, IotaOp, ElementwiseOp, ReshapeOp,
              TransposeOp, SliceOp, ReindexOp, PadOp, ConcatOp, GatherOp,
              ScatterOp, ReduceOp, ScanOp, SortOp, PoolOp, SoftmaxOp,
              NormalizeOp, MatMulOp, ConvOp>([&](auto own) {
          Name name = write(own);
          values[own] = name;
        })
        .Default([](Operation *other) {
          throw std::runtime_error("a " +
                                   other->getName().stripDialect().str());
        });
  }
}

Name Exporter::write(ConstantOp op) {
  Type type = getElementType(op);
  if (isStorageOnly(type) && type.getIntOrFloatBitWidth() < 8)
    throw std::runtime_error("a constant of fewer than 8 bits");
  return constant(*getTypeNumber(type), *asConstants(getShape(op)),
                  op.getBytes());
}

//===----------------------------------------------------------------------===//
// Elementwise
//===----------------------------------------------------------------------===//

/// `expm1` or `log1p`, which few runtimes have, through functions that do not
/// cancel near 0.
Name Exporter::applyNearZero(Fn fn, const Name &x, Type type) {
  Name one = scalar(type, 1), two = scalar(type, 2), near, far;
  if (fn == Fn::Expm1) {
    near = add("Mul", {add("Tanh", add("Div", {x, two})),
                       add("Add", {add("Exp", x), one})});
    far = add("Sub", {add("Exp", x), one});
  } else {
    Name sum = add("Add", {x, one});
    far = add("Log", sum);
    near = add("Where",
               {add("Equal", {sum, one}), x,
                add("Div", {add("Mul", {far, x}), add("Sub", {sum, one})})});
  }
  return add("Where", {add("Less", {add("Abs", x), one}), near, far});
}

Name Exporter::write(ElementwiseOp op) {
  bool hasWhole = llvm::any_of(op.getInputs(), [](Value input) {
    return !input.getDefiningOp<BroadcastOp>();
  });
  auto x = llvm::map_to_vector(op.getInputs(), [&](Value input) {
    auto broadcast = input.getDefiningOp<BroadcastOp>();
    return get(broadcast && hasWhole ? broadcast.getInput() : input);
  });
  Type type = getElementType(op);
  bool isBoolean = type.isInteger(1);
  std::string name = stringifyFn(op.getFn()).str();
  name.front() = llvm::toUpper(name.front());

  switch (op.getFn()) {
  case Fn::Cast:
    return cast(x[0], type);
  case Fn::Bitcast:
    return add("BitCast", x,
               MakeAttribute("to", int64_t(*getTypeNumber(type))));
  case Fn::Expm1:
  case Fn::Log1p:
    return applyNearZero(op.getFn(), x[0], type);
  case Fn::Rem:
    return add("Mod", x, MakeAttribute("fmod", int64_t(1)));
  case Fn::Max:
  case Fn::Min:
    return add(!isBoolean ? name : op.getFn() == Fn::Max ? "Or" : "And", x);
  case Fn::And:
  case Fn::Or:
  case Fn::Xor:
    return add(isBoolean ? name : "Bitwise" + name, x);
  case Fn::Shl:
  case Fn::Shr: {
    Type bits =
        mlir::IntegerType::get(op.getContext(), type.getIntOrFloatBitWidth(),
                               mlir::IntegerType::Unsigned);
    std::string direction = op.getFn() == Fn::Shl ? "LEFT" : "RIGHT";
    return cast(add("BitShift", {cast(x[0], bits), cast(x[1], bits)},
                    MakeAttribute("direction", direction)),
                type);
  }
  case Fn::Eq:
    return add("Equal", x);
  case Fn::Lt:
    return add("Less", x);
  case Fn::Le:
    return add("LessOrEqual", x);
  case Fn::Select:
    // ONNX Runtime has no Where for booleans.
    return isBoolean ? add("Or", {add("And", {x[0], x[1]}),
                                  add("And", {add("Not", x[0]), x[2]})})
                     : add("Where", x);
  default:
    return add(name, x);
  }
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

Name Exporter::write(SliceOp op) {
  Name x = get(op.getInput());
  for (auto [position, start, step, size, whole] :
       llvm::enumerate(op.getStarts(), op.getSteps(), getShape(op),
                       getShape(op.getInput()))) {
    auto axis = static_cast<int64_t>(position);
    // Backwards, an end of -1 would count from the other side.
    if (step <= 0)
      x = add("Gather",
              {x, evaluate(start + Dim::index(0) * step, count(size))},
              MakeAttribute("axis", axis));
    else if (size != whole)
      x = add("Slice", {x, list(start), list(start + size * step),
                        integers(axis), integers(step)});
  }
  return x;
}

Name Exporter::write(ReindexOp op) {
  SmallVector<Name> indices;
  for (auto [axis, size] : llvm::enumerate(getShape(op))) {
    Shape shape(getRank(op) - axis, 1);
    shape.front() = size;
    indices.push_back(reshape(count(size), shape));
  }
  Dim offset;
  for (auto [formula, size] :
       llvm::zip(op.getFormulas(), getShape(op.getInput())))
    offset = offset * size + formula;
  Name elements = reshape(get(op.getInput()), product(getShape(op.getInput())));
  return add("Gather", {elements, add("Expand", {evaluate(offset, indices),
                                                 list(getShape(op))})});
}

Name Exporter::write(PadOp op) {
  Shape pads(op.getLow());
  for (auto [low, inner, outer] :
       llvm::zip(op.getLow(), getShape(op.getInput()), getShape(op)))
    pads.push_back(outer - inner - low);
  return add("Pad", {get(op.getInput()), list(pads), get(op.getFiller())});
}

/// The axes from `first` to `last`, and then the others.
static Ints bringToFront(int64_t first, int64_t last, int64_t rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + first, order.begin() + last);
  return order;
}

/// As GatherND and ScatterND take them.
static Name stackIndices(GraphWriter &writer, SmallVector<Name> indices) {
  for (Name &index : indices)
    index = writer.add("Unsqueeze", {index, writer.integers(-1)});
  return writer.add("Concat", indices, MakeAttribute("axis", int64_t(-1)));
}

Name Exporter::write(GatherOp op) {
  SmallVector<Name> indices = getAll(op.getIndices());
  int64_t axis = op.getAxis(), rank = getRank(op.getIndices().front());
  if (indices.size() == 1)
    return add("Gather", {get(op.getInput()), indices[0]},
               MakeAttribute("axis", axis));
  Name x = transpose(
      get(op.getInput()),
      bringToFront(axis, axis + std::ssize(indices), getRank(op.getInput())));
  return transpose(add("GatherND", {x, stackIndices(*this, indices)}),
                   bringToFront(rank, rank + axis, getRank(op)));
}

Name Exporter::write(ScatterOp op) {
  SmallVector<Name> indices = getAll(op.getIndices());
  int64_t axis = op.getAxis(), depth = std::ssize(indices),
          rank = getRank(op.getIndices().front());
  Name x = transpose(get(op.getInput()),
                     bringToFront(axis, axis + depth, getRank(op)));
  Name updates =
      transpose(get(op.getUpdates()),
                bringToFront(axis, axis + rank, getRank(op.getUpdates())));
  std::optional<Combiner> combiner = op.getCombiner();
  std::string reduction = !combiner                   ? "none"
                          : combiner == Combiner::Sum ? "add"
                          : combiner == Combiner::Prod
                              ? "mul"
                              : stringifyCombiner(*combiner).str();
  x = add("ScatterND", {x, stackIndices(*this, indices), updates},
          MakeAttribute("reduction", reduction));
  return transpose(x, bringToFront(depth, depth + axis, getRank(op)));
}

//===----------------------------------------------------------------------===//
// Reductions and contractions
//===----------------------------------------------------------------------===//

Name Exporter::write(ReduceOp op) {
  std::string name = stringifyCombiner(op.getCombiner()).str();
  name.front() = llvm::toUpper(name.front());
  return add("Reduce" + name, {get(op.getInput()), integers(op.getAxes())},
             MakeAttribute("noop_with_empty_axes", int64_t(1)));
}

Name Exporter::write(ScanOp op) {
  if (op.getCombiner() != Combiner::Sum && op.getCombiner() != Combiner::Prod)
    throw std::runtime_error("a running maximum or minimum");
  return add(op.getCombiner() == Combiner::Sum ? "CumSum" : "CumProd",
             {get(op.getInput()), evaluate(op.getAxis())});
}

Name Exporter::write(SortOp op) {
  onnx::NodeProto &node =
      addNode("TopK", {get(op.getInput()), list(getShape(op).back())}, 2);
  *node.add_attribute() = MakeAttribute("largest", int64_t(0));
  return node.output(1);
}

static Ints toChannelsFirst(int64_t rank) {
  Ints order = bringToFront(rank - 1, rank, rank);
  std::swap(order[0], order[1]);
  return order;
}

static Ints toChannelsLast(int64_t rank) {
  Ints order = bringToFront(2, rank, rank);
  std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  return order;
}

Name Exporter::write(PoolOp op) {
  Combiner combiner = op.getCombiner();
  if (combiner != Combiner::Max && combiner != Combiner::Sum)
    throw std::runtime_error("a pool of minima or products");
  Name x = add(combiner == Combiner::Max ? "MaxPool" : "AveragePool",
               transpose(get(op.getInput()), toChannelsFirst(getRank(op))),
               {MakeAttribute("kernel_shape", op.getWindow().vec()),
                MakeAttribute("strides", op.getStrides().vec()),
                MakeAttribute("dilations", op.getDilations().vec())});
  if (combiner == Combiner::Sum)
    x = add("Mul", {x, cast(evaluate(product(Shape(op.getWindow()))),
                            getElementType(op))});
  return transpose(x, toChannelsLast(getRank(op)));
}

Name Exporter::write(NormalizeOp op) {
  Name x = get(op.getInput()), axes = integers(op.getAxis());
  x = add("Sub", {x, add("ReduceMean", {x, axes})});
  Name variance = add("ReduceMean", {add("Mul", {x, x}), axes});
  Name epsilon = scalar(getElementType(op), op.getEpsilon().convertToDouble());
  return add("Div", {x, add("Sqrt", add("Add", {variance, epsilon}))});
}

Name Exporter::write(ConvOp op) {
  int64_t rank = getRank(op);
  Ints filterOrder = bringToFront(rank - 2, rank, rank);
  std::swap(filterOrder[0], filterOrder[1]);
  Name x = add("Conv",
               {transpose(get(op.getInput()), toChannelsFirst(rank)),
                transpose(get(op.getFilter()), filterOrder)},
               {MakeAttribute("strides", op.getStrides().vec()),
                MakeAttribute("dilations", op.getDilations().vec()),
                MakeAttribute("group", op.getGroups())});
  return transpose(x, toChannelsLast(rank));
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

void Exporter::writeBind(BindOp op) {
  Name elements = reshape(get(op.getInput()), Dim(std::ssize(op.getNames())));
  for (auto [position, name] : llvm::enumerate(op.getNames())) {
    Name element =
        add("Gather", {elements, evaluate(static_cast<int64_t>(position))});
    element = add(
        "Clip", {element, evaluate(name.asAtom()->isSigned ? -maxBoundSize : 0),
                 evaluate(maxBoundSize)});
    sizes[name] = element;
  }
}

void Exporter::writeLoop(LoopOp op) {
  mlir::Builder builder(op);
  onnx::GraphProto subgraph;
  subgraph.set_name(names.make("body"));
  Exporter body(*this);
  body.graph = &subgraph;
  auto addInput = [&](Type type, ArrayRef<Dim> shape) {
    Name name = names.make("argument");
    declare(*subgraph.add_input(), name, type, shape, /*isExact=*/false);
    return name;
  };
  auto addOutput = [&](const Name &name, Type type, ArrayRef<Dim> shape) {
    declare(*subgraph.add_output(), body.add("Identity", name), type, shape,
            /*isExact=*/false);
  };

  Name step = addInput(builder.getI64Type(), {}),
       goesOn = addInput(builder.getI1Type(), {});
  Dim backwards = op.getSteps() - 1 - Dim::index(0);
  if (op.getReverse())
    step = body.evaluate(backwards, step);
  body.sizes[Dim::symbol(op.getCounter())] = step;
  for (Value argument : op.getBody()->getArguments())
    values[argument] = addInput(getElementType(argument), getShape(argument));
  body.writeBlock(*op.getBody());
  if (std::optional<Dim> condition = op.getCondition())
    goesOn = body.add("Greater", {body.evaluate(*condition), body.evaluate(0)});
  addOutput(goesOn, builder.getI1Type(), {});
  for (Value next : op.getBody()->getTerminator()->getOperands())
    addOutput(body.get(next), getElementType(next), getShape(next));

  SmallVector<Name> inputs = {evaluate(op.getSteps()),
                              scalar(builder.getI1Type(), 1)};
  inputs.append(getAll(op.getInits()));
  onnx::NodeProto &node = addNode("Loop", inputs, op.getNumResults());
  *node.add_attribute() = MakeAttribute("body", subgraph);
  for (auto [position, result, output] :
       llvm::enumerate(op.getResults(), node.output())) {
    Name name = output;
    if (position >= op.getInits().size()) {
      // With no steps, a runtime cannot know the other sizes.
      if (!op.isResized(position))
        name = reshape(name, getShape(result));
      if (op.getReverse())
        name = add("Gather", {name, evaluate(backwards, count(op.getSteps()))});
    }
    values[result] = name;
  }
}

//===----------------------------------------------------------------------===//
// The model
//===----------------------------------------------------------------------===//

/// Opset 20 is in most runtimes, and has all but these.
static bool needsOpset26(const onnx::GraphProto &graph) {
  return llvm::any_of(graph.node(), [](const onnx::NodeProto &node) {
    return node.op_type() == "BitCast" || node.op_type() == "CumProd" ||
           (node.op_type() == "Loop" && needsOpset26(node.attribute(0).g()));
  });
}

static void writeGraph(mlir::func::FuncOp function, onnx::GraphProto &graph,
                       Location &place) {
  auto inputNames = getInputNames(function).getAsValueRange<mlir::StringAttr>();
  auto outputNames =
      getOutputNames(function).getAsValueRange<mlir::StringAttr>();
  Names names;
  names.taken.insert_range(inputNames);
  for (StringRef name : outputNames)
    if (!names.taken.insert(name).second)
      throw std::runtime_error("two inputs or outputs named '" + name.str() +
                               "'");
  DenseMap<Value, Name> values;
  Exporter exporter({&graph, names, {}}, values, place);

  for (auto [input, name] : llvm::zip(function.getArguments(), inputNames)) {
    declare(*graph.add_input(), values[input] = name, getElementType(input),
            getShape(input), /*isExact=*/true);
    for (auto [axis, size] : llvm::enumerate(getShape(input)))
      if (!size.isConstant() && !exporter.sizes.contains(size)) {
        Name own = exporter.add(
            "Gather", {exporter.add("Shape", name.str()),
                       exporter.evaluate(static_cast<int64_t>(axis))});
        exporter.sizes[size] = own;
      }
  }
  exporter.writeBlock(function.front());
  for (auto [output, name] : llvm::zip(
           function.front().getTerminator()->getOperands(), outputNames)) {
    exporter.addNode("Identity", exporter.get(output), 0)
        .add_output(name.str());
    declare(*graph.add_output(), name.str(), getElementType(output),
            getShape(output), /*isExact=*/true);
  }
}

FailureOr<std::string> dlc::exportONNX(mlir::func::FuncOp function,
                                       ArrayRef<StringRef> metadataKeys) {
  onnx::ModelProto model;
  model.set_producer_name("dlc");
  model.mutable_graph()->set_name(function.getName().str());
  Location place = function.getLoc();
  try {
    writeGraph(function, *model.mutable_graph(), place);
  } catch (const std::runtime_error &error) {
    return mlir::emitError(place) << "ONNX cannot express " << error.what();
  }

  bool isRecent = needsOpset26(model.graph());
  model.set_ir_version(isRecent ? 13 : 9);
  model.add_opset_import()->set_version(isRecent ? 26 : 20);
  for (StringRef key : metadataKeys)
    if (StringRef value = getMetadata(function, key); !value.empty()) {
      onnx::StringStringEntryProto &entry = *model.add_metadata_props();
      entry.set_key(key.str());
      entry.set_value(value.str());
    }
  if (!llvm::isUInt<31>(model.ByteSizeLong()))
    return mlir::emitError(function.getLoc(),
                           "an ONNX file cannot exceed 2 GiB");
  return model.SerializeAsString();
}
