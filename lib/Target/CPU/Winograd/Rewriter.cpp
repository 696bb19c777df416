// Writes the steps of one convolution in Winograd's form.

#include "Rewriter.h"
#include "Guards.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace dlc;
using namespace dlc::cpu::winograd;
using namespace dlc::kernel;
using program::Launch;

namespace {
class Rewriter : Plan {
public:
  Rewriter(const Plan &plan, Launch original, Value weights,
           mlir::SymbolTable &symbols)
      : Plan(plan), original(original), dot(conv.getDot()), weights(weights),
        symbols(symbols), builder(original.op.getLoc(), original.op),
        tiles(getTiles()), inputWidth(countPhases() * channels),
        freshIndex(getFreshIndex(dot) + 1) {}

  void emitAsKernels();
  void emitInBlocks();

private:
  /// Some consecutive tiles, and the buffers that hold them as
  /// [point][tile][phase][channel] and [point][tile][feature].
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
  void emitFallback(Value outputs, const IndexMap &corner);

  void startKernel(StringRef kind);
  SmallVector<Loop> makeLoops(ArrayRef<Dim> extents);
  Shape enterLoops(ArrayRef<Dim> extents);
  IndexMap getCorner(const Dim &tile);
  IndexMap locateOutput(IndexMap corner, ArrayRef<Dim> index);
  Shape getTileShape();

  Launch original;
  DotOp dot;
  Value weights;
  mlir::SymbolTable &symbols;
  mlir::ImplicitLocOpBuilder builder;
  Shape tiles;
  int64_t inputWidth;
  /// Groups have nothing in common, so each block has just one.
  Dim group;
  Launch current;
  IndexRanges ranges;
  unsigned freshIndex;
};
} // namespace

void cpu::winograd::rewrite(const Plan &plan, Launch original, Value weights,
                            mlir::SymbolTable &symbols) {
  Rewriter rewriter(plan, original, weights, symbols);
  if (plan.blockTiles)
    rewriter.emitInBlocks();
  else
    rewriter.emitAsKernels();
}

/// One more cache line keeps the planes of a tile in different cache sets.
static Dim getPlaneSize(const Dim &tiles, int64_t width) {
  return tiles * width + cpu::cacheLineBytes / 4;
}

void Rewriter::emitAsKernels() {
  Dim count = product(tiles);
  auto allocate = [&](int64_t width) {
    return program::AllocOp::create(builder, weights.getType(),
                                    getPlaneSize(count, width) * countPoints(),
                                    {});
  };
  Value inputs = allocate(inputWidth);
  Value products = allocate(features);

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

void Rewriter::emitInBlocks() {
  startKernel("winograd");
  Shape index = enterLoops({groups, ceilDiv(product(tiles), blockTiles)});
  group = index.front();
  Dim first = index.back() * blockTiles;
  Dim count = min(product(tiles) - first, blockTiles, ranges);
  auto allocate = [&](int64_t width) {
    return ScratchOp::create(builder, weights.getType(),
                             getPlaneSize(blockTiles, width) * countPoints());
  };
  Block block{first, count, blockTiles, allocate(inputWidth),
              allocate(features)};
  emitInputTransform(block);
  emitProducts(block);
  emitOutputTransform(block);
  current.dropUnusedArguments();
}

void Rewriter::startKernel(StringRef kind) {
  builder.setInsertionPoint(original.op);
  current = Launch::create(builder, builder.getLoc(), symbols, kind);
  current.op.setConditionAttr(original.op.getConditionAttr());
  builder.setInsertionPointToStart(current.function.getBody());
}

SmallVector<Loop> Rewriter::makeLoops(ArrayRef<Dim> extents) {
  return llvm::map_to_vector(extents, [&](const Dim &extent) {
    ranges[freshIndex] = extent;
    return Loop{freshIndex++, extent};
  });
}

Shape Rewriter::enterLoops(ArrayRef<Dim> extents) {
  SmallVector<Loop> loops = makeLoops(extents);
  builder.setInsertionPointToStart(ForOp::create(builder, loops).getBody());
  return getIndices(loops);
}

/// The convolution's indices at a tile's first output.
IndexMap Rewriter::getCorner(const Dim &tile) {
  Shape position = delinearize(tile, tiles, ranges);
  IndexMap corner = {{conv.image.id, position.front()}, {conv.group.id, group}};
  for (auto [axis, number] : llvm::zip_equal(axes, llvm::drop_begin(position)))
    corner[axis.pixel.id] = axis.getCorner(number);
  return corner;
}

/// Those at an `index` into the tile's shape.
IndexMap Rewriter::locateOutput(IndexMap corner, ArrayRef<Dim> index) {
  for (auto [axis, step] : llvm::zip(axes, index))
    corner[axis.pixel.id] += step * axis.getSpacing();
  corner[conv.n.id] = index.back();
  return corner;
}

/// The outputs along each axis, and the features of a group.
Shape Rewriter::getTileShape() {
  auto shape = llvm::to_vector_of<Dim, 4>(list(std::mem_fn(&Axis::getOutputs)));
  shape.push_back(features);
  return shape;
}

void Rewriter::emitInputTransform(const Block &block) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  Shape shape = {block.count};
  llvm::append_range(shape, list(std::mem_fn(&Axis::phases)));
  shape.push_back(channels);
  Shape index = enterLoops(shape);
  IndexMap corner = getCorner(block.first + index.front());
  corner[conv.getChannel().id] = index.back();
  Value input = current.getArgument(original.getBuffer(dot.getLhs()));

  SmallVector<Value> tile;
  SmallVector<int64_t> strides =
      mlir::computeStrides(list(std::mem_fn(&Axis::points)));
  for (int64_t point : llvm::seq(countPoints())) {
    IndexMap indices = corner;
    for (auto [axis, step, phase] : llvm::zip(
             axes, mlir::delinearize(point, strides), llvm::drop_begin(index)))
      axis.locateInput(corner[axis.pixel.id], step, phase, indices);
    tile.push_back(LoadOp::create(
        builder,
        Access{input, substituteIndices(dot.getLhsOffset(), indices)}));
  }
  Dim offset = linearize(index, shape);
  for (Value value : transformInput(builder, getTransforms(), tile)) {
    StoreOp::create(builder, value, block.inputs, offset);
    offset += getPlaneSize(block.capacity, inputWidth);
  }
}

void Rewriter::emitProducts(const Block &block) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  Shape index = enterLoops({countPoints(), block.count, features});
  const Dim &point = index[0], &tile = index[1], &feature = index[2];
  SmallVector<Loop> depth = makeLoops({countPhases(), channels});
  Dim phase = getIndices(depth).front(), channel = getIndices(depth).back();
  auto locate = [&](int64_t width, const Dim &position) {
    return point * getPlaneSize(block.capacity, width) + tile * width +
           position;
  };
  Dim weight =
      linearize({group, point, phase, channel, feature},
                {groups, countPoints(), countPhases(), channels, features});
  Value sum = DotOp::create(
      builder, builder.getF32Type(),
      Access{block.inputs, locate(inputWidth, phase * channels + channel)},
      Access{current.getArgument(weights), weight}, depth);
  StoreOp::create(builder, sum, block.products, locate(features, feature));
}

/// Each tile goes to scratch, from where the convolution's own epilogue takes
/// the outputs that exist.
void Rewriter::emitOutputTransform(const Block &block) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  Dim tile = enterLoops(block.count).front();
  Shape shape = getTileShape();
  Value outputs = ScratchOp::create(builder, weights.getType(), product(shape));
  {
    mlir::OpBuilder::InsertionGuard guard(builder);
    Dim feature = enterLoops(Dim(features)).front();
    SmallVector<Value> products;
    for (int64_t point : llvm::seq(countPoints()))
      products.push_back(LoadOp::create(
          builder, Access{block.products,
                          getPlaneSize(block.capacity, features) * point +
                              tile * features + feature}));
    for (Value value : transformOutput(builder, getTransforms(), products)) {
      StoreOp::create(builder, value, outputs, feature);
      feature += features;
    }
  }

  IndexMap corner = getCorner(block.first + tile);
  emitFallback(outputs, corner);
  Shape existing = shape;
  for (auto [axis, count] : llvm::zip(axes, existing))
    count = axis.countOutputs(corner[axis.pixel.id]);
  Shape index = enterLoops(existing);
  mlir::IRMapping mapping = current.mapArgumentsOf(original);
  mapping.map(
      dot.getResult(),
      LoadOp::create(builder, Access{outputs, linearize(index, shape)}));
  for (Operation *op : conv.getEpilogue())
    substituteIndices(builder.clone(*op, mapping), locateOutput(corner, index));
}

/// Computes a tile again, in the direct form, if the guard says so.
void Rewriter::emitFallback(Value outputs, const IndexMap &corner) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  Shape shape = getTileShape();
  SmallVector<Loop> loops = makeLoops(shape);
  // A tile that overhangs repeats its last pixel, so the loops are all whole.
  Shape index = getIndices(loops);
  for (auto [axis, step] : llvm::zip(axes, index))
    step = min(step, axis.countOutputs(corner.at(axis.pixel.id)) - 1,
               getRanges(loops));
  Value isSpoilt = emitIsSpoilt(builder, {outputs, linearize(index, shape)},
                                ArrayRef(loops).drop_back(), loops.back());

  builder.createBlock(
      &IfOp::create(builder, isSpoilt, /*cold=*/true).getRegion());
  builder.setInsertionPointToStart(ForOp::create(builder, loops).getBody());
  mlir::IRMapping mapping = current.mapArgumentsOf(original);
  Operation *sum = builder.clone(*dot, mapping);
  cast<DotOp>(sum).removePrecisionAttr();
  substituteIndices(sum, locateOutput(corner, index));
  StoreOp::create(builder, sum->getResult(0), outputs,
                  linearize(getIndices(loops), shape));
}
