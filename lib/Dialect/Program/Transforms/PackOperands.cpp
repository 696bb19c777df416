// Packs the rhs of contractions into panels.

#include "dlc/Dialect/Kernel/Analysis/Contraction.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"

namespace dlc::program {
#define GEN_PASS_DEF_PACKOPERANDSPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::program;
using kernel::Contraction;
using kernel::DotOp;
using kernel::Loop;

/// The copy to [batch...][panel][K...][column in panel][any group of K]. Batch
/// loops may lie outside the contraction's own nest.
static Copy planPanels(const Contraction &contraction, int64_t width) {
  const Loop &n = contraction.n;
  Copy copy{contraction.rhs, kernel::getLoopsInScope(contraction.nest)};
  copy.loops.pop_back();
  llvm::erase_if(copy.loops, [&](const Loop &loop) {
    return !contraction.rhs.offset.usesIndex(loop.id);
  });
  copy.size = 1;
  auto addAxis = [&](const Dim &index, const Dim &extent) {
    copy.offset = copy.offset * extent + index;
    copy.size *= extent;
  };
  for (const Loop &loop : copy.loops)
    addAxis(loop.index(), loop.extent);
  addAxis(floorDiv(n.index(), width), ceilDiv(n.extent, width));
  ArrayRef<Loop> k = contraction.k;
  ArrayRef<Loop> group = k.take_back(contraction.getDot().getGrouped());
  for (const Loop &loop : k.drop_back(group.size()))
    addAxis(loop.index(), loop.extent);
  addAxis(mod(n.index(), width), width);
  for (const Loop &loop : group)
    addAxis(loop.index(), loop.extent);
  copy.loops.append(contraction.k);
  copy.loops.push_back(n);
  return copy;
}

/// If each step of the loop around the launch takes the next matrix of a
/// constant, as a mixture of experts does, extends the copy to all of them.
/// Gives the start of the current step's panels.
static Dim extendToAllSteps(Copy &copy, Launch launch) {
  auto loop = dyn_cast<ForOp>(launch.op->getParentOp());
  auto constant = copy.source.buffer.getDefiningOp<ConstantOp>();
  if (!loop || !constant || !loop.getSteps().isConstant() ||
      hasSymbols(copy.size))
    return 0;
  Loop step{kernel::getFreshIndex(launch.function.getNest()), loop.getSteps()};
  Dim offset = substitute(copy.source.offset, [&](const Atom &atom) {
    return atom.name == loop.getCounter() ? std::optional(step.index())
                                          : std::nullopt;
  });
  SmallVector<Loop> loops = copy.loops;
  loops.insert(loops.begin(), step);
  int64_t elements = std::ssize(constant.getBytes()) /
                     getByteWidth(kernel::getElementType(constant));
  if (!offset.usesIndex(step.id) || hasSymbols(offset) ||
      !provablyLessEqual(getTripCount(loops), elements) ||
      !provablyLessEqual(0, offset, getRanges(loops)) ||
      !provablyLessEqual(offset, elements - 1, getRanges(loops)))
    return 0;
  Dim each = copy.size;
  copy = {{constant, offset},
          loops,
          copy.offset + step.index() * each,
          step.extent * each};
  return Dim::symbol(loop.getCounter()) * each;
}

/// If only this dot reads its rhs, and an elementwise kernel writes it, has
/// that write the panels instead.
static bool packInProducer(const Copy &copy, Launch launch, DotOp dot,
                           mlir::SymbolTable &symbols) {
  auto buffer = copy.source.buffer.getDefiningOp<AllocOp>();
  if (!buffer || !buffer.getResult().hasNUses(2) || !dot.getRhs().hasOneUse() ||
      dot.getGrouped() || !asConstants(getExtents(copy.loops)) ||
      getTripCount(copy.loops) != buffer.getSize() ||
      copy.source.offset !=
          kernel::linearize(getIndices(copy.loops), getExtents(copy.loops)))
    return false;
  auto other = dyn_cast<LaunchOp>(*llvm::find_if(
      buffer->getUsers(), [&](Operation *user) { return user != launch.op; }));
  if (!other)
    return false;
  Launch producer{other, symbols.lookup<kernel::FuncOp>(other.getKernel())};
  kernel::ForOp nest = producer.function.getNest();
  if (!producer.onlyStores(buffer) || !nest.getOps<kernel::Nest>().empty())
    return false;

  SmallVector<Loop> loops = getLoops(nest);
  SmallVector<std::pair<kernel::StoreOp, Dim>> moves;
  for (Operation *user : producer.getArgument(buffer).getUsers()) {
    auto store = cast<kernel::StoreOp>(user);
    IndexMap position;
    for (auto [loop, index] :
         llvm::zip_equal(copy.loops, kernel::delinearize(store.getOffset(),
                                                         getExtents(copy.loops),
                                                         getRanges(loops))))
      position[loop.id] = index;
    // Vectors must stay whole.
    const Dim &column = position[copy.loops.back().id];
    if (store.getShift() || store->getParentOp() != nest || loops.empty() ||
        (column != loops.back().index() &&
         column != mod(loops.back().index(), copy.loops.back().extent)))
      return false;
    moves.emplace_back(
        store, substituteIndices(copy.offset, position, getRanges(loops)));
  }
  for (auto [store, offset] : moves)
    store.setOffset(offset);
  buffer.setSize(copy.size);
  return true;
}

static void pack(Launch launch, DotOp dot, mlir::SymbolTable &symbols) {
  Copy copy =
      planPanels(Contraction::get(cast<kernel::ForOp>(dot->getParentOp())),
                 *dot.getPack());
  copy.source.buffer = launch.getBuffer(dot.getRhs());
  dot.removePackAttr();
  if (packInProducer(copy, launch, dot, symbols))
    return dot.setRhsOffset(copy.offset);
  Dim offset = copy.offset;
  offset += extendToAllSteps(copy, launch);
  // With no names in them, the panels are the same in each step of a loop.
  Operation *place = launch.op;
  if (!hasSymbols(copy.size) && !hasSymbols(copy.source.offset))
    place = launch.findLoopThatKeeps(dot.getRhs());
  mlir::ImplicitLocOpBuilder builder(launch.function.getLoc(), place);
  if (place == launch.op)
    copy.condition = launch.op.getConditionAttr();
  Value panels = copy.create(builder, symbols, "pack");
  dot.getRhsMutable().assign(launch.getArgument(panels));
  dot.setRhsOffset(offset);
}

namespace {
struct PackOperandsPass
    : program::impl::PackOperandsPassBase<PackOperandsPass> {
  void runOnOperation() override {
    auto visit = [&](Launch launch, mlir::SymbolTable &symbols) {
      launch.function.walk([&](DotOp dot) {
        if (dot.getPack())
          pack(launch, dot, symbols);
      });
      launch.dropUnusedArguments();
    };
    if (failed(forEachLaunch(getOperation(), visit)))
      signalPassFailure();
  }
};
} // namespace
