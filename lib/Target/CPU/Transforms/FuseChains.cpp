// Takes a band of rows through several layers while it is in cache.

#include "Layer.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_FUSECHAINSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::kernel;
using cpu::Layer;
using program::Launch;

namespace {
/// Some consecutive rows.
struct Band {
  Dim first, count;
};

class FuseChainsPass : public cpu::impl::FuseChainsPassBase<FuseChainsPass> {
public:
  using Base::Base;

private:
  void runOnOperation() override;
  int64_t chooseBand(llvm::MutableArrayRef<Layer> chain);
};
} // namespace

//===----------------------------------------------------------------------===//
// Fusing
//===----------------------------------------------------------------------===//

/// How many rows of the last layer's result a layer reads for `count` of its
/// own.
static Dim countInputRows(const Layer &layer, const Dim &count) {
  return (count - 1) * layer.stride + layer.window;
}

static void rebase(Operation *root, Value buffer, const Dim &start) {
  root->walk([&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op); load && load.getBuffer() == buffer)
      load.setOffset(load.getOffset() - start);
    if (auto store = dyn_cast<StoreOp>(op);
        store && store.getBuffer() == buffer)
      store.setOffset(store.getOffset() - start);
    if (auto dot = dyn_cast<DotOp>(op); dot && dot.getLhs() == buffer)
      dot.setLhsOffset(dot.getLhsOffset() - start);
    if (auto dot = dyn_cast<DotOp>(op); dot && dot.getRhs() == buffer)
      dot.setRhsOffset(dot.getRhsOffset() - start);
  });
}

/// Copies the nest of a store, for one image and the rows `band` of its loop
/// `row`.
static void emitBand(mlir::OpBuilder &builder, mlir::IRMapping &mapping,
                     StoreOp store, const Loop &row, const Dim &image,
                     const Band &band) {
  SmallVector<Loop> loops = getLoopsInScope(store);
  IndexMap indices = {{loops.front().id, image},
                      {row.id, band.first + Dim::index(row.id)}};
  llvm::erase_if(loops,
                 [&](const Loop &loop) { return indices.contains(loop.id); });
  loops.insert(loops.begin(), {row.id, band.count});
  auto nest = cast<ForOp>(builder.clone(*store->getParentOp(), mapping));
  setLoops(nest, loops);
  substituteIndices(nest, indices);
}

static void fuse(llvm::MutableArrayRef<Layer> chain, int64_t height,
                 mlir::SymbolTable &symbols) {
  mlir::ImplicitLocOpBuilder builder(chain.back().launch.op.getLoc(),
                                     chain.back().launch.op);
  Launch fused = Launch::create(
      builder,
      builder.getFusedLoc(llvm::map_to_vector(
          chain, [](Layer &layer) { return layer.launch.op.getLoc(); })),
      symbols, "chain");
  unsigned fresh = 0;
  for (Layer &layer : chain)
    for (StoreOp store : layer.getStores())
      fresh = std::max(fresh, getFreshIndex(store) + 1);
  Dim rows = chain.back().getRow().extent;
  SmallVector<Loop> loops = {{fresh, chain.back().getImage().extent},
                             {fresh + 1, ceilDiv(rows, height)}};
  fused.enterLoops(builder, loops);
  mlir::Block *body = builder.getBlock();
  IndexRanges ranges = getRanges(loops);
  Dim image = getIndices(loops).front(),
      first = getIndices(loops).back() * height;

  // From the last layer to the first, each says which rows it needs.
  Band wanted{first, min(rows - first, height, ranges)};
  Dim room = height;
  for (Layer &layer : llvm::reverse(chain)) {
    builder.setInsertionPointToStart(body);
    Band own = wanted;
    if (&layer == &chain.back()) {
      mlir::IRMapping mapping = fused.mapArgumentsOf(layer.launch);
      emitBand(builder, mapping, layer.getStores().front(), layer.getRow(),
               image, own);
    } else {
      Value scratch = ScratchOp::create(builder, layer.result.getType(),
                                        room * layer.rowSize);
      // The border first, so that `own` is left as the rows of the layer
      // itself.
      SmallVector<StoreOp> stores = layer.getStores();
      for (StoreOp store : llvm::reverse(stores)) {
        Loop row = layer.findRowLoop(store);
        Dim low = layer.findRows(store, store.getBuffer(), row)->first;
        own.first = max(wanted.first - low, 0, ranges);
        own.count =
            max(min(wanted.first + wanted.count - low, row.extent, ranges) -
                    own.first,
                0, ranges);
        mlir::IRMapping mapping = fused.mapArgumentsOf(
            layer.launch.function->isAncestor(store) ? layer.launch
                                                     : layer.border);
        emitBand(builder, mapping, store, row, image, own);
      }
      fused.getArgument(layer.result).replaceAllUsesWith(scratch);
      rebase(fused.function, scratch,
             image * layer.imageSize + wanted.first * layer.rowSize);
    }
    wanted = {own.first * layer.stride, countInputRows(layer, own.count)};
    room = countInputRows(layer, room);
  }

  for (Layer &layer : chain) {
    if (layer.border.op && &layer != &chain.back())
      layer.border.erase(symbols);
    layer.launch.erase(symbols);
  }
  fused.dropUnusedArguments();
}

//===----------------------------------------------------------------------===//
// Choosing
//===----------------------------------------------------------------------===//

/// How many rows of the last layer go through together, or 0 if fusing does not
/// pay.
int64_t FuseChainsPass::chooseBand(llvm::MutableArrayRef<Layer> chain) {
  if (forcedHeight)
    return forcedHeight;
  int64_t l2Bytes = cpu::getTarget(getOperation()).getL2Bytes(), best = 0;
  auto count = [&](const Dim &size) {
    return estimate(getOperation(), size, chain.back().getRow().extent);
  };
  for (Layer &layer : chain.drop_back())
    if (4 * count(layer.getImage().extent * layer.getRow().extent) *
            count(layer.rowSize) <
        l2Bytes)
      return 0;
  // Threads need bands to share.
  constexpr int64_t leastBands = 14;
  int64_t bands =
      count(chain.back().getImage().extent * chain.back().getRow().extent) /
      leastBands;
  for (int64_t height = 2;
       height <= std::min(bands, count(chain.back().getRow().extent));
       ++height) {
    int64_t rows = height, fresh = height, scratch = 0;
    double gain = 0;
    for (size_t i = chain.size() - 1; i > 0; --i) {
      Layer &layer = chain[i - 1];
      rows = countInputRows(chain[i], rows).getConstantTerm();
      fresh *= chain[i].stride;
      int64_t rowBytes = 4 * count(layer.rowSize);

      scratch += rows * rowBytes;
      // In FMAs for each element. The halo is computed twice.
      constexpr int64_t memoryCost = 16;
      gain += static_cast<double>(
          rowBytes *
          (fresh * memoryCost -
           (rows - fresh) * count(product(layer.getReduction().getExtents()))));
    }
    if (gain > 0 && scratch <= l2Bytes / 2)
      best = height;
  }
  return best;
}

void FuseChainsPass::runOnOperation() {
  mlir::SymbolTable symbols(getOperation());
  auto launches = program::getLaunches(symbols);
  if (failed(launches))
    return signalPassFailure();

  SmallVector<std::vector<Layer>> chains(1);
  Launch previous;
  for (Launch launch : *launches) {
    std::vector<Layer> &chain = chains.back();
    bool follows =
        launch.follows<graph::AssertOp>(std::exchange(previous, launch)) &&
        !chain.empty();
    if (follows && launch.fillsConstantBorder() && !chain.back().border.op &&
        launch.onlyStores(chain.back().result) &&
        llvm::all_of(*launch.function.getNest().getBody(),
                     llvm::IsaPred<ForOp>) &&
        !launch.function.getNest().getIndices().empty()) {
      chain.back().border = launch;
      continue;
    }
    std::optional<Layer> layer = Layer::match(launch);
    // Halos add up along a chain, and kernels grow.
    constexpr size_t maxLayers = 3;
    if (layer && follows && chain.size() < maxLayers &&
        layer->linkTo(chain.back()) &&
        llvm::none_of(chain, [&](Layer &earlier) {
          return llvm::is_contained(earlier.launch.op.getBuffers(),
                                    layer->result);
        })) {
      chain.push_back(*layer);
      if (chooseBand(chain))
        continue;
      chain.pop_back();
    }
    chains.emplace_back();
    if (layer)
      chains.back().push_back(*layer);
  }
  for (std::vector<Layer> &chain : chains)
    if (chain.size() > 1)
      fuse(chain, chooseBand(chain), symbols);
}
