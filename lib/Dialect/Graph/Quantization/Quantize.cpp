// Quantises the layers of a float model.

#include "Weights.h"
#include "dlc/Dialect/Graph/IR/State.h"
#include "dlc/Dialect/Graph/Quantization/Passes.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Support/Locations.h"
#include "llvm/Support/GlobPattern.h"

namespace dlc::graph {
#define GEN_PASS_DEF_QUANTIZEPASS
#include "dlc/Dialect/Graph/Quantization/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;
using mlir::func::FuncOp;

/// Fewer weights save nothing, and quantising their input would cost time.
static constexpr size_t leastWeights = 64, leastTableElements = 1 << 16;

namespace {
class QuantizePass : public graph::impl::QuantizePassBase<QuantizePass> {
public:
  using Base::Base;

private:
  void runOnOperation() override;
  LogicalResult checkExcluded();
  bool isLayer(Operation *op);
  void quantizeFunction(FuncOp function, bool isFirst);
  Value quantizeInput(GraphBuilder &b, Operation *layer);
  Value quantizeWeights(GraphBuilder &b, Operation *layer);
  Value quantizeLayer(Operation *layer);
  void addProbe(FuncOp function, ArrayRef<Operation *> layers);

  /// The inputs that have a range, each with the position of that.
  llvm::MapVector<Value, size_t> calibrated;
  /// The rounded copy of each constant or matmul input.
  DenseMap<Value, Value> weights, rows;
  DenseMap<Value, Bytes> tables;
  /// The matmul that gives a decoder's logits.
  Operation *head = nullptr;
};
} // namespace

//===----------------------------------------------------------------------===//
// Choosing
//===----------------------------------------------------------------------===//

static bool matches(StringRef text, Operation *op) {
  auto pattern = llvm::expectedToOptional(llvm::GlobPattern::create(text));
  return llvm::any_of(getNodeNames(op->getLoc()), [&](StringRef name) {
    return name == text || (pattern && pattern->match(name));
  });
}

LogicalResult QuantizePass::checkExcluded() {
  for (const std::string &text : excluded) {
    bool isUsed = false;
    getOperation().walk([&](Operation *op) {
      isUsed |= isa<MatMulOp, ConvOp, GatherOp>(op) && matches(text, op);
    });
    if (!isUsed)
      return mlir::emitError(mlir::UnknownLoc::get(&getContext()))
             << "no matmul, convolution or gather has a name that matches '"
             << text << "'";
  }
  return success();
}

/// The table whose transpose a matmul's weights are, or null.
static ConstantOp findTiedTable(Operation *layer) {
  Value rhs =
      isa<MatMulOp>(layer) ? skipBroadcast(layer->getOperand(1)) : nullptr;
  if (auto reshape = rhs ? rhs.getDefiningOp<ReshapeOp>() : nullptr;
      reshape && getShape(rhs).take_back(2) == getShape(reshape.getInput()))
    rhs = reshape.getInput();
  auto transpose = rhs ? rhs.getDefiningOp<TransposeOp>() : nullptr;
  return transpose && getRank(transpose) == 2
             ? transpose.getInput().getDefiningOp<ConstantOp>()
             : nullptr;
}

static ConstantOp getWeights(Operation *layer) {
  if (ConstantOp table = findTiedTable(layer))
    return table;
  return skipBroadcast(layer->getOperand(isa<GatherOp>(layer) ? 0 : 1))
      .getDefiningOp<ConstantOp>();
}

bool QuantizePass::isLayer(Operation *op) {
  ConstantOp constant =
      isa<MatMulOp, ConvOp, GatherOp>(op) ? getWeights(op) : nullptr;
  if (!constant || !getElementType(constant).isF32() ||
      getFloats(constant).size() <
          (isa<GatherOp>(op) ? leastTableElements : leastWeights) ||
      llvm::any_of(excluded,
                   [&](StringRef text) { return matches(text, op); }) ||
      !llvm::all_of(getFloats(constant),
                    [](float x) { return std::isfinite(x); }))
    return false;
  ArrayRef<Dim> shape = getShape(constant);
  if (auto gather = dyn_cast<GatherOp>(op))
    return gather.getInput() == constant && shape.size() == 2 &&
           gather.getAxis() == 0 && gather.getIndices().size() == 1;
  if (isa<MatMulOp>(op))
    return findTiedTable(op) ||
           (product(shape.drop_back(2)) == 1 &&
            shape.end()[-2] == getShape(op->getOperand(0)).back());
  // A depthwise convolution has too little work to repay finding a range.
  return type == QuantizedType::Int8 && op->getOperand(1) == constant &&
         (measures || !ranges.empty() || shape.end()[-2] != 1);
}

/// The earliest value whose codes can go through the pads and max pools after
/// it.
static Value findSource(Value input) {
  auto pad = input.getDefiningOp<PadOp>();
  if (pad && matchSplat(pad.getFiller()) == 0.0)
    input = pad.getInput();
  auto pool = input.getDefiningOp<PoolOp>();
  if (!pool || pool.getCombiner() != Combiner::Max)
    return input;
  pad = pool.getInput().getDefiningOp<PadOp>();
  return pad ? pad.getInput() : pool.getInput();
}

//===----------------------------------------------------------------------===//
// Activations
//===----------------------------------------------------------------------===//

static std::pair<Expr, Expr> findRange(GraphBuilder &b, Value x,
                                       ArrayRef<int64_t> axes) {
  return {Expr(b, x).reduce(Combiner::Min, axes),
          Expr(b, x).reduce(Combiner::Max, axes)};
}

/// `x`, rounded to 256 steps that cover a range and 0.
static Value roundToCodes(GraphBuilder &b, Value x,
                          std::pair<Expr, Expr> range) {
  Type byte = b.getIntegerType(8, /*isSigned=*/false), i32 = b.getI32Type(),
       f32 = b.getF32Type();
  Expr low = range.first.atMost(0);
  Expr scale = (range.second.atLeast(0) / 255 - low / 255).atLeast(1e-18);
  Expr zero = (-low / scale).apply(Fn::Round).to(byte);
  Expr codes = ((x / scale).apply(Fn::Round) + zero.to(f32)).to(byte);
  return (codes.to(i32) - zero.to(i32)).to(f32) * scale;
}

static GraphBuilder buildAfter(Value value, Location loc) {
  mlir::OpBuilder builder(loc.getContext());
  builder.setInsertionPointAfterValue(value);
  return {loc, builder};
}

/// The layer's own copy of its input, or the input if that is rounded already.
Value QuantizePass::quantizeInput(GraphBuilder &b, Operation *layer) {
  Value input = layer->getOperand(0);
  if (isa<MatMulOp>(layer)) {
    Value &rounded = rows[input];
    if (!rounded) {
      GraphBuilder shared = buildAfter(input, layer->getLoc());
      rounded = roundToCodes(shared, input,
                             findRange(shared, input, getRank(input) - 1));
    }
    return rounded;
  }
  Value source = findSource(input);
  auto *known = calibrated.find(source);
  if (known != calibrated.end() && !probes)
    return input;
  auto pad = input.getDefiningOp<PadOp>();
  bool isPadded = pad && matchSplat(pad.getFiller()) == 0.0;
  Value x = isPadded ? pad.getInput() : input;
  auto get = [&](size_t end) {
    return Expr(b, b.scalar(b.getF32Type(), ranges[2 * known->second + end]));
  };
  x = roundToCodes(b, x,
                   known == calibrated.end()
                       ? findRange(b, x, getAxesFrom(0, x))
                       : std::pair(get(0), get(1)));
  return isPadded
             ? PadOp::create(b, pad.getType(), x, pad.getFiller(), pad.getLow())
             : x;
}

//===----------------------------------------------------------------------===//
// Layers
//===----------------------------------------------------------------------===//

/// For a gather, the result.
Value QuantizePass::quantizeWeights(GraphBuilder &b, Operation *layer) {
  bool isInt4 = type == QuantizedType::Int4;
  ConstantOp original = getWeights(layer);
  GraphBuilder early = buildAfter(original, layer->getLoc());
  auto gather = dyn_cast<GatherOp>(layer);
  if (gather || findTiedTable(layer)) {
    Bytes &table = tables[original];
    if (!table.codes)
      table = quantizeToBytes(early, original, /*isByRow=*/true, isInt4);
    auto take = [&](Value x) {
      return gather ? b.gather(x, gather.getIndices(), 0)
                    : b.transpose(x, {1, 0});
    };
    Value codes = take(table.codes);
    return Bytes{codes, take(table.scales)}.dequantize(b);
  }
  Value &rounded = weights[original];
  // No later layer averages out the errors of the last.
  if (!rounded)
    rounded = isInt4 && layer != head
                  ? quantizeToInt4(early, original)
                  : quantizeToBytes(early, original, /*isByRow=*/false, isInt4)
                        .dequantize(early);
  return rounded;
}

/// A quantised copy, just before the layer.
Value QuantizePass::quantizeLayer(Operation *layer) {
  GraphBuilder b(layer->getLoc(), layer);
  Value rounded = quantizeWeights(b, layer);
  if (isa<GatherOp>(layer))
    return rounded;
  bool isInt8 = type == QuantizedType::Int8;
  Value input = isInt8 ? quantizeInput(b, layer) : layer->getOperand(0);
  SmallVector<Value> operands = {
      input, b.broadcastTo(rounded, getShape(layer->getOperand(1)))};
  Operation *copy = b.clone(*layer);
  copy->setOperands(operands);
  if (auto product = dyn_cast<MatMulOp>(copy); product && !isInt8)
    product.setPrecision(b.getI8Type());
  return copy->getResult(0);
}

static void addResult(FuncOp function, Value result,
                      ArrayRef<mlir::NamedAttribute> attributes = {}) {
  function.front().getTerminator()->insertOperands(function.getNumResults(),
                                                   result);
  (void)function.insertResult(
      function.getNumResults(), result.getType(),
      mlir::DictionaryAttr::get(function.getContext(), attributes));
}

void QuantizePass::addProbe(FuncOp function, ArrayRef<Operation *> layers) {
  mlir::Builder builder(function);
  (void)function.insertArgument(function.getNumArguments(),
                                TensorType::get({}, builder.getI64Type()), {},
                                function.getLoc());
  Value chosen = function.getArguments().back();
  SmallVector<Attribute> names;
  SmallVector<Value> copies;
  for (Operation *layer : layers)
    copies.push_back(quantizeLayer(layer));
  for (auto [layer, copy] : llvm::zip_equal(layers, copies)) {
    Value exact = layer->getResult(0);
    GraphBuilder b = buildAfter(exact, layer->getLoc());
    Value either = Expr(b, chosen).equals(names.size()).select(copy, exact);
    exact.replaceAllUsesExcept(either, either.getDefiningOp());
    names.push_back(
        b.getStringAttr(llvm::join(getNodeNames(layer->getLoc()), ", ")));
  }
  addResult(function, chosen,
            builder.getNamedAttr(labelsAttrName, builder.getArrayAttr(names)));
}

void QuantizePass::quantizeFunction(FuncOp function, bool isFirst) {
  SmallVector<Operation *> layers;
  calibrated.clear();
  function.walk([&](Operation *op) {
    if (!isLayer(op))
      return;
    layers.push_back(op);
    if (isa<ConvOp>(op) && isFirst && op->getParentOp() == function &&
        (measures || 2 * calibrated.size() < ranges.size()))
      calibrated.try_emplace(findSource(op->getOperand(0)), calibrated.size());
  });
  head =
      getStates(function).empty() || layers.empty() ? nullptr : layers.back();
  if (isFirst && probes)
    return addProbe(function, layers);
  if (isFirst && measures) {
    GraphBuilder b(function.getLoc(), function.front().getTerminator());
    SmallVector<Value> ends = {fill(b, b.getF32Type(), 0, Dim(0))};
    for (Value x : llvm::make_first_range(calibrated)) {
      auto [least, most] = findRange(b, x, getAxesFrom(0, x));
      ends.append({flatten(b, least), flatten(b, most)});
    }
    return addResult(function, b.concat(ends, 0));
  }

  // All copies are made first, while each layer's input is still as it was.
  auto copies = llvm::map_to_vector(
      layers, [&](Operation *op) { return quantizeLayer(op); });
  for (auto [x, position] : calibrated) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(x.getUses()));
    GraphBuilder b = buildAfter(x, x.getLoc());
    auto get = [&](size_t i) {
      return Expr(b, b.scalar(b.getF32Type(), ranges[i]));
    };
    Value rounded =
        roundToCodes(b, x, {get(2 * position), get(2 * position + 1)});
    for (mlir::OpOperand *use : uses)
      if (!isa<mlir::func::ReturnOp>(use->getOwner()))
        use->set(rounded);
  }
  for (auto [layer, copy] : llvm::zip_equal(layers, copies))
    layer->replaceAllUsesWith(ValueRange(copy));
}

void QuantizePass::runOnOperation() {
  if (failed(checkExcluded()))
    return signalPassFailure();
  weights.clear();
  tables.clear();
  rows.clear();
  for (auto [position, function] :
       llvm::enumerate(getOperation().getOps<FuncOp>()))
    quantizeFunction(function, position == 0);
  if (weights.empty() && tables.empty() && !measures) {
    mlir::emitError(
        mlir::UnknownLoc::get(&getContext()),
        "there is nothing to quantise: no layer has constant float32 weights");
    signalPassFailure();
  }
}
