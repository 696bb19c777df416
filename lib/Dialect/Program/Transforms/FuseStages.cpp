// Runs a chain of kernels on a few rows at a time.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace dlc::program {
#define GEN_PASS_DEF_FUSESTAGESPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::program;
using kernel::DotOp;
using kernel::Loop;

/// Each block reads the whole of a right operand, so one of its sides must be
/// at most this long.
static constexpr int64_t maxNarrowSide = 256;

static constexpr int64_t fewRows = 8;

namespace {
/// A kernel whose loops, all but the last, count rows.
struct Stage : Launch {
  explicit Stage(Launch launch)
      : Launch(launch), rows(kernel::getLoops(launch.function.getNest())) {
    if (!rows.empty())
      rows.pop_back();
  }

  /// Where an access to a buffer of `rowSize` elements a row lies in its row.
  Dim getOffsetInRow(const Dim &offset, const Dim &rowSize) const {
    return offset -
           kernel::linearize(getIndices(rows), getExtents(rows)) * rowSize;
  }
  bool staysInRow(Value buffer, const Dim &rowSize);
  DotOp getDot();

  SmallVector<Loop> rows;
};

struct Chain {
  SmallVector<Stage, 3> stages;
  /// The buffers between the stages, with the size of a row of each.
  SmallVector<std::pair<Value, Dim>, 2> links;
};

class FuseStagesPass
    : public program::impl::FuseStagesPassBase<FuseStagesPass> {
public:
  using Base::Base;

private:
  void runOnOperation() override;
  std::optional<Chain> findChain(Launch first);
  void fuse(Chain &chain, mlir::SymbolTable &symbols);

  /// The launches that are not yet part of a chain.
  DenseMap<Operation *, Launch> unfused;
};
} // namespace

void FuseStagesPass::runOnOperation() {
  mlir::SymbolTable symbols(getOperation());
  FailureOr<SmallVector<Launch>> launches = getLaunches(symbols);
  if (failed(launches))
    return signalPassFailure();
  unfused.clear();
  for (Launch launch : *launches)
    unfused[launch.op] = launch;
  for (Launch launch : *launches)
    if (unfused.contains(launch.op))
      if (std::optional<Chain> chain = findChain(launch))
        fuse(*chain, symbols);
}

DotOp Stage::getDot() {
  auto dots = function.getNest().getOps<DotOp>();
  return dots.empty() ? nullptr : *dots.begin();
}

bool Stage::staysInRow(Value buffer, const Dim &rowSize) {
  bool stays = true;
  for (Operation *user : getArgument(buffer).getUsers()) {
    auto load = dyn_cast<kernel::LoadOp>(user);
    auto dot = dyn_cast<DotOp>(user);
    if ((load && load.getShift()) || (dot && getBuffer(dot.getRhs()) == buffer))
      return false;
    Dim offset =
        getOffsetInRow(kernel::getAccesses(user).front().offset, rowSize);
    for (const Loop &row : rows)
      stays &= !offset.usesIndex(row.id);
  }
  return stays;
}

static bool isNarrowProduct(Stage stage) {
  DotOp dot = stage.getDot();
  if (!dot || stage.rows.empty() || stage.isFixed(dot.getRhs()))
    return false;
  // A block must take rows of the left operand, and leave the right one whole.
  Loop column = kernel::getLoops(stage.function.getNest()).back();
  if (column.extent == 1 || dot.getLhsOffset().usesIndex(column.id) ||
      dot.getRhsOffset().usesIndex(stage.rows.back().id))
    return false;
  // Blocks of a few rows would each pack anew what all of them share.
  ArrayRef<Loop> outer = ArrayRef(stage.rows).drop_back();
  if (provablyLessEqual(stage.rows.back().extent, fewRows) &&
      getTripCount(outer) != 1 && llvm::none_of(outer, [&](const Loop &loop) {
        return dot.getRhsOffset().usesIndex(loop.id);
      }))
    return false;
  return provablyLessEqual(product(dot.getExtents()), maxNarrowSide) ||
         provablyLessEqual(stage.function.getNest().getExtents().back(),
                           maxNarrowSide);
}

/// The buffer that a stage writes, if it is for one other launch alone.
static AllocOp findLink(Stage stage) {
  llvm::SmallSetVector<Value, 1> written;
  stage.function.walk([&](kernel::StoreOp store) {
    if (Value buffer = stage.getBuffer(store.getBuffer()))
      written.insert(buffer);
  });
  if (written.size() != 1 || !written.front().hasNUses(2))
    return nullptr;
  return written.front().getDefiningOp<AllocOp>();
}

std::optional<Chain> FuseStagesPass::findChain(Launch first) {
  Chain chain{{Stage(first)}, {}};
  if (!isNarrowProduct(chain.stages.front()))
    return std::nullopt;
  do {
    Stage writer = chain.stages.back();
    AllocOp link = findLink(writer);
    if (!link)
      return std::nullopt;
    Operation *user = *llvm::find_if(
        link->getUsers(), [&](Operation *op) { return op != writer.op; });
    if (!unfused.contains(user) || user->getBlock() != writer.op->getBlock() ||
        user->isBeforeInBlock(writer.op))
      return std::nullopt;

    Stage reader(unfused.at(user));
    Dim rows = getTripCount(writer.rows);
    Dim rowSize = floorDiv(link.getSize(), rows);
    if (reader.rows.empty() || getTripCount(reader.rows) != rows ||
        reader.rows.back().extent != writer.rows.back().extent ||
        rowSize * rows != link.getSize() || !writer.staysInRow(link, rowSize) ||
        !reader.staysInRow(link, rowSize))
      return std::nullopt;
    chain.stages.push_back(reader);
    chain.links.emplace_back(link, rowSize);
  } while (!chain.stages.back().getDot());

  // Products that are only added gain nothing, and lose their long tiles.
  Stage last = chain.stages.back();
  if (!isNarrowProduct(last) ||
      last.getBuffer(last.getDot().getLhs()) != chain.links.back().first)
    return std::nullopt;
  return chain;
}

/// Makes a stage address a buffer as though its current row were `row`.
static void redirect(Stage &stage, Value buffer, const Dim &rowSize,
                     const Dim &row) {
  auto move = [&](const Dim &offset) {
    return stage.getOffsetInRow(offset, rowSize) + row * rowSize;
  };
  for (Operation *user : stage.getArgument(buffer).getUsers())
    llvm::TypeSwitch<Operation *>(user)
        .Case<kernel::LoadOp, kernel::StoreOp>(
            [&](auto op) { op.setOffset(move(op.getOffset())); })
        .Case([&](DotOp op) { op.setLhsOffset(move(op.getLhsOffset())); });
}

void FuseStagesPass::fuse(Chain &chain, mlir::SymbolTable &symbols) {
  unsigned fresh = 0;
  SmallVector<Location> locations;
  for (Stage &stage : chain.stages) {
    fresh = std::max(fresh, kernel::getFreshIndex(stage.function.getNest()));
    locations.push_back(stage.op.getLoc());
  }
  ArrayRef<Loop> rows = chain.stages.front().rows;
  Dim length = rows.back().extent;
  Loop batch{fresh, getTripCount(rows.drop_back())};
  Loop block{fresh + 1, ceilDiv(length, blockRows.getValue())};
  Dim start = block.index() * blockRows.getValue();
  Loop row{fresh + 2,
           min(length - start, blockRows.getValue(), getRanges(block))};

  mlir::ImplicitLocOpBuilder builder(
      mlir::FusedLoc::get(&getContext(), locations), chain.stages.back().op);
  Launch fused =
      Launch::create(builder, builder.getLoc(), symbols, "attention");
  fused.enterLoops(builder, {batch, block});

  DenseMap<Value, Value> scratch;
  for (auto &[link, rowSize] : chain.links)
    scratch[link] = kernel::ScratchOp::create(
        builder, link.getType(),
        kernel::atFirstIteration(row.extent) * rowSize);

  for (Stage &stage : chain.stages) {
    mlir::IRMapping mapping = fused.mapArgumentsOf(stage);
    for (auto &[link, rowSize] : chain.links) {
      redirect(stage, link, rowSize, row.index());
      mapping.map(stage.getArgument(link), scratch[link]);
    }
    auto nest =
        cast<kernel::Nest>(builder.clone(*stage.function.getNest(), mapping));
    setLoops(nest, {row, getLoops(nest).back()});
    IndexMap values = expressInOneLoop(ArrayRef(stage.rows).drop_back(), batch);
    values[stage.rows.back().id] = start + row.index();
    substituteIndices(nest, values);
  }
  for (Stage &stage : chain.stages) {
    unfused.erase(stage.op);
    stage.erase(symbols);
  }
  fused.dropUnusedArguments();
}
