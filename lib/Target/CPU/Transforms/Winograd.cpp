// Computes 3x3 convolutions with fewer multiplications.

#include "WinogradGuards.h"
#include "WinogradTransforms.h"
#include "dlc/Dialect/Kernel/Analysis/Contraction.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_WINOGRADPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;
using program::Launch;

namespace {
/// A kernel that convolves with a 3x3 filter at stride 1.
struct Candidate {
  static std::optional<Candidate> match(Launch launch);

  Launch launch;
  DotOp dot;
  /// Batch, height and width of the output.
  SmallVector<Loop> pixels;
  Loop feature;
  /// Height and width of the filter, and input channels.
  SmallVector<Loop> taps;
  int64_t channels;
  int64_t features;
  /// A constant or state, as [3][3][channels][features], or a variable.
  Value filters;

  bool isTrained() const {
    return filters.getDefiningOp<program::VariableOp>();
  }
};

/// Writes the steps for one convolution.
class Rewriter {
public:
  Rewriter(const Candidate &conv, int64_t size, Value weights,
           mlir::SymbolTable &symbols);

  void emitAsKernels();
  void emitInBlocks(int64_t blockTiles);

private:
  /// Some consecutive tiles, and the buffers that hold them as
  /// [point][tile][channel] and [point][tile][feature].
  struct Block {
    Dim first;
    Dim count;
    /// The tiles that the buffers have room for.
    Dim capacity;
    Value inputs;
    Value products;
  };

  void emitInputTransform(const Block &block);
  void emitProducts(const Block &block);
  void emitOutputTransform(const Block &block);
  void emitFallback(Value outputs, ArrayRef<Dim> corner);

  void startKernel(StringRef kind);
  SmallVector<Loop> enterLoops(ArrayRef<Dim> extents);
  Shape getCorner(const Dim &tile);
  static Dim getPlaneSize(const Dim &tiles, int64_t width);

  Candidate conv;
  WinogradTransforms transforms;
  mlir::SymbolTable &symbols;
  mlir::ImplicitLocOpBuilder builder;
  /// The number of tiles along each of `conv.pixels`.
  Shape tiles;
  int64_t points;
  Value weights;
  Launch current;
  IndexRanges ranges;
  unsigned freshIndex;
};

class WinogradPass : public cpu::impl::WinogradPassBase<WinogradPass> {
public:
  using Base::Base;

private:
  void runOnOperation() override;
};
} // namespace

/// Empty unless it is a constant.
static ArrayRef<float> getKnownWeights(Value buffer) {
  auto constant = buffer.getDefiningOp<program::ConstantOp>();
  if (!constant)
    return {};
  return {reinterpret_cast<const float *>(constant.getBytes().data()),
          constant.getBytes().size() / sizeof(float)};
}

std::optional<Candidate> Candidate::match(Launch launch) {
  std::optional<Convolution> conv =
      Convolution::match(launch.function.getNest());
  if (!conv)
    return std::nullopt;
  DotOp dot = conv->getDot();
  SmallVector<Loop> taps(conv->k);
  Value filters = launch.getBuffer(dot.getRhs());
  bool isTrained = filters && filters.getDefiningOp<program::VariableOp>();
  if (!(launch.isFixed(dot.getRhs()) || isTrained) ||
      conv->rhs.offset != dot.getRhsOffset() ||
      !getElementType(dot.getLhs()).isF32() ||
      !getElementType(dot.getRhs()).isF32() || !dot.getTerm().empty() ||
      ArrayRef<Dim>(getExtents(conv->getTaps())) != ArrayRef<Dim>{3, 3} ||
      !asConstants({conv->getChannel().extent, conv->n.extent}))
    return std::nullopt;
  SmallVector<Loop> filter = conv->k;
  filter.push_back(conv->n);
  if (!isTrained &&
      dot.getRhsOffset() != linearize(getIndices(filter), getExtents(filter)))
    return std::nullopt;

  if (ArrayRef<float> known = getKnownWeights(filters); !known.empty())
    if (!llvm::all_of(known, [](float x) { return std::abs(x) < 1e30F; }) ||
        hasDesignedFilter(known, taps[2].extent.getConstantTerm(),
                          conv->n.extent.getConstantTerm()))
      return std::nullopt;
  return Candidate{launch,
                   dot,
                   conv->pixels,
                   conv->n,
                   taps,
                   taps[2].extent.getConstantTerm(),
                   conv->n.extent.getConstantTerm(),
                   filters};
}

//===----------------------------------------------------------------------===//
// Choosing
//===----------------------------------------------------------------------===//

static double countTiles(const Candidate &conv, int64_t size) {
  return static_cast<double>(estimate(
      conv.dot, conv.pixels[0].extent * ceilDiv(conv.pixels[1].extent, size) *
                    ceilDiv(conv.pixels[2].extent, size)));
}

/// Cycles on one core. A size of 1 stands for the direct form.
static double estimateCycles(const Candidate &conv, int64_t size,
                             TargetAttr target) {
  // Weights come from main memory, since a whole model's seldom fit in cache.
  auto bytesPerCycle = static_cast<double>(target.getMemoryBandwidth());
  auto fmasPerCycle = static_cast<double>(target.findDot(conv.dot).getUnits());
  constexpr double cyclesPerTransformedVector = 5;
  int64_t lanes = target.getVectorBytes() / 4;
  auto vectors = [&](int64_t count) {
    return static_cast<double>(llvm::divideCeil(count, lanes));
  };
  auto points = static_cast<double>((size + 2) * (size + 2));
  double tiles = countTiles(conv, size);
  double weightVectors =
      points * static_cast<double>(conv.channels) * vectors(conv.features);
  double products =
      std::max(tiles * weightVectors / fmasPerCycle,
               weightVectors * static_cast<double>(target.getVectorBytes()) /
                   bytesPerCycle);
  double transforms = tiles * points * cyclesPerTransformedVector *
                      (vectors(conv.channels) + vectors(conv.features));
  // Filters that change are transformed and packed in each call.
  constexpr double cyclesPerFilterVector = 80;
  if (conv.isTrained())
    transforms += weightVectors * cyclesPerFilterVector;
  // Only the direct form may round its operands, and take several at once.
  Type type =
      DotOp(conv.dot).getPrecision().value_or(DotOp(conv.dot).getType());
  auto group = static_cast<double>(
      target.findDot(type, type, DotOp(conv.dot).getType()).getGroup());
  return size == 1 ? products / group : products + transforms;
}

/// How many tiles go through all steps together, or 0 for separate kernels.
static int64_t chooseBlock(const Candidate &conv, int64_t size,
                           TargetAttr target) {
  int64_t pointBytes = 4 * (size + 2) * (size + 2);
  int64_t weightBytes = pointBytes * conv.channels * conv.features;
  if (weightBytes <= target.getL2Bytes() * 5 / 8)
    return 12;
  // Otherwise each block fetches all the weights again, which has to be less
  // than the traffic that it saves.
  int64_t tileBytes = pointBytes * (conv.channels + conv.features);
  constexpr int64_t block = 24;
  return countTiles(conv, size) >= 8 * block &&
                 weightBytes <= 3 * block * tileBytes
             ? block
             : 0;
}

static SmallVector<Value> loadTaps(mlir::ImplicitLocOpBuilder &builder,
                                   Candidate conv, Launch reader) {
  return llvm::map_to_vector(llvm::seq<int64_t>(9), [&](int64_t tap) -> Value {
    Dim offset = substituteIndices(
        conv.dot.getRhsOffset(),
        {{conv.taps[0].id, tap / 3}, {conv.taps[1].id, tap % 3}});
    return LoadOp::create(builder,
                          Access{reader.getArgument(conv.filters), offset});
  });
}

/// For each feature, NaN if its filter turns out to be designed, and else 0.
/// Added to a tap, the NaN sends all tiles to the direct form.
static Value findPoison(mlir::ImplicitLocOpBuilder builder,
                        const Candidate &conv, mlir::SymbolTable &symbols) {
  Value poison = program::AllocOp::create(builder, conv.filters.getType(),
                                          Dim(conv.features), {});
  Launch test = Launch::create(builder, builder.getLoc(), symbols, "filters");
  test.enterLoops(builder, conv.feature);
  Value isDesigned = emitIsDesigned(
      builder, conv.taps[2], [&] { return loadTaps(builder, conv, test); });
  Value nan =
      mlir::arith::ConstantOp::create(builder, builder.getF32FloatAttr(NAN));
  Value zero =
      mlir::arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
  StoreOp::create(builder,
                  mlir::arith::SelectOp::create(builder, isDesigned, nan, zero),
                  test.getArgument(poison), conv.feature.index());
  return poison;
}

static Value transformFilters(Candidate conv, int64_t size,
                              mlir::SymbolTable &symbols) {
  WinogradTransforms transforms(size);
  int64_t filters = conv.channels * conv.features;
  mlir::ImplicitLocOpBuilder builder(conv.filters.getLoc(), conv.launch.op);
  if (conv.filters.getDefiningOp<program::PreparedOp>())
    builder.setInsertionPointAfter(
        *conv.launch.op->getParentOfType<program::EntryOp>()
             .getOps<program::PrepareOp>()
             .begin());
  // Constants have been tested already.
  Value poison = getKnownWeights(conv.filters).empty()
                     ? findPoison(builder, conv, symbols)
                     : nullptr;
  Value result = program::AllocOp::create(
      builder, conv.filters.getType(),
      Dim(transforms.getPoints() * transforms.getPoints() * filters), {});
  Launch launch = Launch::create(builder, builder.getLoc(), symbols, "filters");
  launch.enterLoops(builder, {conv.taps[2], conv.feature});
  SmallVector<Value> taps = loadTaps(builder, conv, launch);
  if (poison)
    taps.front() = mlir::arith::AddFOp::create(
        builder, taps.front(),
        LoadOp::create(
            builder, Access{launch.getArgument(poison), conv.feature.index()}));
  Dim filter = conv.taps[2].index() * conv.features + conv.feature.index();
  for (auto [point, value] :
       llvm::enumerate(transforms.transformFilter(builder, taps)))
    StoreOp::create(builder, value, launch.getArgument(result),
                    filter + static_cast<int64_t>(point) * filters);
  return launch.foldIfKnown(symbols);
}

void WinogradPass::runOnOperation() {
  mlir::SymbolTable symbols(getOperation());
  TargetAttr target = getTarget(getOperation());
  auto launches = program::getLaunches(symbols);
  if (failed(launches))
    return signalPassFailure();

  // Layers that share fixed filters share the transformed ones too.
  DenseMap<std::tuple<Value, int64_t, int64_t, int64_t>, Value> shared;
  for (Launch launch : *launches) {
    std::optional<Candidate> conv = Candidate::match(launch);
    if (!conv)
      continue;
    int64_t size = 1;
    // Larger weights and more rounding have to earn their place.
    for (int64_t larger : {2, 4})
      if (estimateCycles(*conv, larger, target) <
          0.85 * estimateCycles(*conv, size, target))
        size = larger;
    if (forcedSize)
      size = forcedSize;
    if (size == 1)
      continue;

    Value &weights =
        shared[{conv->filters, conv->channels, conv->features, size}];
    if (!weights || conv->isTrained())
      weights = transformFilters(*conv, size, symbols);
    Rewriter rewriter(*conv, size, weights, symbols);
    if (int64_t block = chooseBlock(*conv, size, target))
      rewriter.emitInBlocks(block);
    else
      rewriter.emitAsKernels();
    launch.erase(symbols);
  }
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

Rewriter::Rewriter(const Candidate &conv, int64_t size, Value weights,
                   mlir::SymbolTable &symbols)
    : conv(conv), transforms(size), symbols(symbols),
      builder(this->conv.launch.op.getLoc(), conv.launch.op),
      tiles({conv.pixels[0].extent, ceilDiv(conv.pixels[1].extent, size),
             ceilDiv(conv.pixels[2].extent, size)}),
      points(transforms.getPoints() * transforms.getPoints()), weights(weights),
      freshIndex(std::max(getFreshIndex(conv.dot), conv.pixels[0].id + 1)) {}

/// One more cache line keeps the planes of a tile in different cache sets.
Dim Rewriter::getPlaneSize(const Dim &tiles, int64_t width) {
  return tiles * width + cacheLineBytes / 4;
}

void Rewriter::emitAsKernels() {
  Dim count = product(tiles);
  auto allocate = [&](int64_t width) {
    return program::AllocOp::create(builder, weights.getType(),
                                    getPlaneSize(count, width) * points, {});
  };
  Value inputs = allocate(conv.channels);
  Value products = allocate(conv.features);

  startKernel("winograd_input");
  emitInputTransform({0, count, count, current.getArgument(inputs), nullptr});
  startKernel("winograd_product");
  emitProducts({0, count, count, current.getArgument(inputs),
                current.getArgument(products)});
  startKernel("winograd_output");
  emitOutputTransform(
      {0, count, count, nullptr, current.getArgument(products)});
  current.dropUnusedArguments();
}

void Rewriter::emitInBlocks(int64_t blockTiles) {
  startKernel("winograd");
  Dim first = enterLoops(ceilDiv(product(tiles), blockTiles)).front().index() *
              blockTiles;
  Dim count = min(product(tiles) - first, blockTiles, ranges);
  auto allocate = [&](int64_t width) {
    return ScratchOp::create(builder, weights.getType(),
                             getPlaneSize(blockTiles, width) * points);
  };
  Block block{first, count, blockTiles, allocate(conv.channels),
              allocate(conv.features)};
  emitInputTransform(block);
  emitProducts(block);
  emitOutputTransform(block);
  current.dropUnusedArguments();
}

void Rewriter::startKernel(StringRef kind) {
  builder.setInsertionPoint(conv.launch.op);
  current = Launch::create(builder, builder.getLoc(), symbols, kind);
  builder.setInsertionPointToStart(current.function.getBody());
}

SmallVector<Loop> Rewriter::enterLoops(ArrayRef<Dim> extents) {
  SmallVector<Loop> loops;
  for (const Dim &extent : extents) {
    ranges[freshIndex] = extent;
    loops.push_back({freshIndex++, extent});
  }
  builder.setInsertionPointToStart(ForOp::create(builder, loops).getBody());
  return loops;
}

/// The batch, row and column of a tile's first output.
Shape Rewriter::getCorner(const Dim &tile) {
  Shape corner = delinearize(tile, tiles, ranges);
  corner[1] *= transforms.getOutputs();
  corner[2] *= transforms.getOutputs();
  return corner;
}

void Rewriter::emitInputTransform(const Block &block) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  Shape index = getIndices(enterLoops({block.count, conv.channels}));
  Shape corner = getCorner(block.first + index[0]);
  Value input = current.getArgument(conv.launch.getBuffer(conv.dot.getLhs()));

  // A tile that overhangs repeats the last pixel, for outputs that are dropped.
  auto locate = [&](size_t axis, int64_t step) {
    const Dim &outputs = conv.pixels[axis].extent;
    bool mayOverhang = step > 2 && mod(outputs, transforms.getOutputs()) != 0;
    return mayOverhang ? min(corner[axis] + step, outputs + 1)
                       : corner[axis] + step;
  };
  SmallVector<Value> tile;
  for (int64_t y : llvm::seq(transforms.getPoints())) {
    for (int64_t x : llvm::seq(transforms.getPoints())) {
      Dim offset = substituteIndices(conv.dot.getLhsOffset(),
                                     {{conv.pixels[0].id, corner[0]},
                                      {conv.pixels[1].id, 0},
                                      {conv.pixels[2].id, 0},
                                      {conv.taps[0].id, locate(1, y)},
                                      {conv.taps[1].id, locate(2, x)},
                                      {conv.taps[2].id, index[1]}});
      tile.push_back(LoadOp::create(builder, Access{input, offset}));
    }
  }
  Dim offset = index[0] * conv.channels + index[1];
  for (Value value : transforms.transformInput(builder, tile)) {
    StoreOp::create(builder, value, block.inputs, offset);
    offset += getPlaneSize(block.capacity, conv.channels);
  }
}

void Rewriter::emitProducts(const Block &block) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  Shape index = getIndices(enterLoops({points, block.count, conv.features}));
  Loop channel{freshIndex++, conv.channels};
  auto locate = [&](int64_t width, const Dim &position) {
    return index[0] * getPlaneSize(block.capacity, width) + index[1] * width +
           position;
  };
  Dim weight = linearize({index[0], channel.index(), index[2]},
                         {points, conv.channels, conv.features});
  Value sum = DotOp::create(
      builder, builder.getF32Type(),
      Access{block.inputs, locate(conv.channels, channel.index())},
      Access{current.getArgument(weights), weight}, channel);
  StoreOp::create(builder, sum, block.products,
                  locate(conv.features, index[2]));
}

/// Each tile goes to scratch, from where the convolution's own epilogue takes
/// the outputs that exist.
void Rewriter::emitOutputTransform(const Block &block) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  int64_t size = transforms.getOutputs();
  Dim tile = getIndices(enterLoops(block.count)).front();
  Value outputs = ScratchOp::create(builder, weights.getType(),
                                    Dim(size * size * conv.features));
  {
    mlir::OpBuilder::InsertionGuard guard(builder);
    Dim feature = getIndices(enterLoops(Dim(conv.features))).front();
    SmallVector<Value> products;
    for (int64_t point : llvm::seq(points))
      products.push_back(LoadOp::create(
          builder, Access{block.products,
                          getPlaneSize(block.capacity, conv.features) * point +
                              tile * conv.features + feature}));
    for (Value value : transforms.transformOutput(builder, products)) {
      StoreOp::create(builder, value, outputs, feature);
      feature += conv.features;
    }
  }

  Shape corner = getCorner(block.first + tile);
  emitFallback(outputs, corner);
  auto countOutputs = [&](size_t axis) {
    const Dim &extent = conv.pixels[axis].extent;
    return mod(extent, size) == 0 ? size : min(extent - corner[axis], size);
  };
  Shape index =
      getIndices(enterLoops({countOutputs(1), countOutputs(2), conv.features}));
  mlir::IRMapping mapping = current.mapArgumentsOf(conv.launch);
  mapping.map(conv.dot.getResult(),
              LoadOp::create(
                  builder, Access{outputs, linearize(index, {size, size,
                                                             conv.features})}));
  for (Operation &op : *conv.dot->getBlock())
    if (&op != conv.dot)
      substituteIndices(builder.clone(op, mapping),
                        {{conv.pixels[0].id, corner[0]},
                         {conv.pixels[1].id, corner[1] + index[0]},
                         {conv.pixels[2].id, corner[2] + index[1]},
                         {conv.feature.id, index[2]}});
}

/// Computes a tile again, in the direct form, if the guard says so.
void Rewriter::emitFallback(Value outputs, ArrayRef<Dim> corner) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  int64_t size = transforms.getOutputs();
  Loop row{freshIndex++, size}, column{freshIndex++, size},
      feature{freshIndex++, conv.features};
  // A tile that overhangs repeats its last pixel, so the loops are all whole.
  auto locate = [&](size_t axis, const Loop &loop) {
    const Dim &extent = conv.pixels[axis].extent;
    return mod(extent, size) == 0
               ? loop.index()
               : min(loop.index(), extent - 1 - corner[axis]);
  };
  Dim y = locate(1, row), x = locate(2, column);
  Shape tileShape = {size, size, conv.features};
  Value isSpoilt = emitIsSpoilt(
      builder, {outputs, linearize({y, x, feature.index()}, tileShape)},
      {row, column}, feature);

  builder.createBlock(
      &IfOp::create(builder, isSpoilt, /*cold=*/true).getRegion());
  builder.setInsertionPointToStart(
      ForOp::create(builder, ArrayRef{row, column, feature}).getBody());
  mlir::IRMapping mapping = current.mapArgumentsOf(conv.launch);
  Operation *sum = builder.clone(*conv.dot, mapping);
  cast<DotOp>(sum).removePrecisionAttr();
  substituteIndices(sum, {{conv.pixels[0].id, corner[0]},
                          {conv.pixels[1].id, corner[1] + y},
                          {conv.pixels[2].id, corner[2] + x},
                          {conv.feature.id, feature.index()}});
  StoreOp::create(
      builder, sum->getResult(0), outputs,
      linearize({row.index(), column.index(), feature.index()}, tileShape));
}
