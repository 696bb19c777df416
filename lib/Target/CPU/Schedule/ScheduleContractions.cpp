// Chooses register tiles and cache blocks for contractions.

#include "Pairing.h"
#include "RegisterTile.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_SCHEDULECONTRACTIONSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

namespace {
/// Schedules one contraction.
class Scheduler : Contraction {
public:
  Scheduler(ForOp loops, program::Launch launch, Pairing &pairing)
      : Contraction(get(loops)), dot(getDot()), launch(launch),
        pairing(pairing), target(getTarget(loops)),
        l2Bytes(target.getL2Bytes()),
        lhsBytes(getByteWidth(getElementType(lhs.buffer))),
        rhsBytes(getByteWidth(getElementType(rhs.buffer))) {}

  void schedule(mlir::SymbolTable &symbols);

private:
  bool isBetterAsDotProducts();
  bool isWorthPairing();
  void schedulePaired(Pairing::Weights &weights, mlir::SymbolTable &symbols);
  void groupK();
  int64_t estimateStreamedBytes();
  bool hasNarrowGroups();
  bool shouldPack(int64_t nr);
  int64_t chooseKc(int64_t nr);
  int64_t chooseMc(int64_t mr);

  int64_t count(const Dim &size) {
    return std::max<int64_t>(estimate(nest, atFirstIteration(size), size), 1);
  }
  int64_t count(ArrayRef<Loop> loops) { return count(getTripCount(loops)); }
  int64_t estimateRhsBytes() { return count(k) * count(n) * rhsBytes; }
  /// Whether the rhs would be packed once for many launches.
  bool isReused() {
    return launch.isFixed(rhs.buffer) ||
           (launch.getBuffer(rhs.buffer) && !hasSymbols(rhs.offset) &&
            launch.findLoopThatKeeps(rhs.buffer) != launch.op);
  }
  /// A cold one runs too seldom to repay a copy, and one block of a larger
  /// operand has no size of its own.
  bool canPack() {
    Dim size = getTripCount(k) * n.extent;
    for (const Loop &loop : getLoopsInScope(nest))
      if (rhs.offset.usesIndex(loop.id))
        size += loop.extent;
    return launch.getBuffer(rhs.buffer) && !isCold(nest) &&
           size == atFirstIteration(size);
  }

  DotOp dot;
  program::Launch launch;
  Pairing &pairing;
  TargetAttr target;
  int64_t l2Bytes, lhsBytes, rhsBytes;
};

struct ScheduleContractionsPass
    : cpu::impl::ScheduleContractionsPassBase<ScheduleContractionsPass> {
  void runOnOperation() override {
    Pairing pairing;
    auto visit = [&](program::Launch launch, mlir::SymbolTable &symbols) {
      SmallVector<ForOp> nests;
      launch.function.walk([&](ForOp nest) {
        if (nest.getContraction() && !nest.getSchedule() &&
            Contraction::get(nest).getDot())
          nests.push_back(nest);
      });
      for (ForOp nest : nests)
        Scheduler(nest, launch, pairing).schedule(symbols);
    };
    if (failed(program::forEachLaunch(getOperation(), visit)))
      signalPassFailure();
  }
};
} // namespace

void Scheduler::schedule(mlir::SymbolTable &symbols) {
  if (isBetterAsDotProducts())
    return nest.setContraction(false);
  if (isWorthPairing())
    if (Pairing::Weights *weights = pairing.findWeights(*this, launch, symbols))
      return schedulePaired(*weights, symbols);
  groupK();
  int64_t width = target.getVectorBytes() / getByteWidth(getAccumulatorType());
  if (std::optional<int64_t> columns = n.extent.asConstant())
    width = std::clamp<int64_t>(llvm::PowerOf2Ceil(*columns),
                                dot.getGrouped() ? 4 : 2, width);
  auto [mr, vectors] = chooseRegisterTile(*this, target, width);
  int64_t nr = vectors * width, kc = chooseKc(nr);
  if (dot.getGrouped() || shouldPack(nr))
    dot.setPack(nr);
  bool prefetch = dot.getPack() && estimateStreamedBytes() > l2Bytes / 16;
  if (prefetch && launch.isFixed(rhs.buffer))
    dot.setStreamed(true);
  nest.setScheduleAttr(MatmulAttr::get(nest.getContext(), mr, nr, width,
                                       chooseMc(mr), kc, prefetch,
                                       hasNarrowGroups()));
}

/// With hardly a row to share it, transposing the rhs would cost more than
/// vectorising along K.
bool Scheduler::isBetterAsDotProducts() {
  if (k.empty() || rhs.offset.getStride(k.back().id) != 1)
    return false;
  if (launch.getBuffer(rhs.buffer) && !canPack())
    return true;
  SmallVector<Loop> rows = getLoopsInScope(nest);
  llvm::erase_if(
      rows, [&](const Loop &loop) { return rhs.offset.usesIndex(loop.id); });
  return !isReused() && count(rows) < 8;
}

/// Compares the cycles for one row, on one core.
bool Scheduler::isWorthPairing() {
  if (!target.pairsProducts() || nest != launch.function.getNest() ||
      !batch.empty() || k.empty())
    return false;
  // A recurrent layer often has a single row, and then its steps are too short.
  if (!m.front().extent.isConstant() &&
      launch.op->getParentOfType<program::ForOp>())
    return false;
  auto depth = static_cast<double>(count(k)),
       rows = static_cast<double>(count(m));
  double lanes = static_cast<double>(target.getVectorBytes()) / 4;
  double vectors = std::ceil(static_cast<double>(count(n)) / lanes);
  double fetching = static_cast<double>(estimateRhsBytes()) /
                    static_cast<double>(target.getMemoryBandwidth()) / rows;
  // Threads that divide the panels of a large rhs each copy the row.
  double copies = estimateRhsBytes() > l2Bytes / 4 && rows < 512 ? 2 : 1;
  double copying = copies * (8 * depth / lanes + 60);
  double plain = depth * vectors / 2, paired = (0.72 * depth / 2 + 3) * vectors;
  return std::max(paired, fetching) + copying <
         0.92 * std::max(plain, fetching);
}

void Scheduler::schedulePaired(Pairing::Weights &weights,
                               mlir::SymbolTable &symbols) {
  int64_t width = target.getVectorBytes() / 4;
  auto [mr, vectors] = choosePairedTile(*this, target, width);
  int64_t nr = vectors * width, terms = 576;
  int64_t kBlocks =
      count(k) > 2 * terms ? llvm::divideCeil(count(k), terms) : 1;
  int64_t kc = kBlocks > 1 ? llvm::divideCeil(count(k), 3 * kBlocks) : 0;
  bool prefetch = estimateRhsBytes() > l2Bytes / 16;
  dot.setStreamed(prefetch);
  // Paired tiles are narrow, and so read the lhs more often. A block of it must
  // stay in cache.
  int64_t fitting =
      std::max<int64_t>(l2Bytes * 5 / 8 / (count(k) * lhsBytes) / mr, 3) * mr;
  // But few rows would not hide the fetching of all weights by each thread.
  constexpr int64_t fewRows = 80;
  if (count(m) < fewRows)
    fitting = std::max<int64_t>(fitting, llvm::alignTo(count(m), mr));
  // Blocks are equal for the typical size. With few panels, threads had better
  // divide the rows than each copy them all.
  int64_t mc = std::min(chooseMc(mr), fitting),
          blocks = llvm::divideCeil(count(m), mc);
  if (count(m) >= fewRows && count(n) <= 4 * count(m))
    blocks = llvm::alignTo(blocks, 2);
  if (blocks > 1 || m.front().extent.isConstant())
    mc = llvm::alignTo(llvm::divideCeil(count(m), blocks), mr);
  nest.setScheduleAttr(MatmulAttr::get(nest.getContext(), mr, nr, width, mc, kc,
                                       prefetch, /*rowsFirst=*/false));
  Pairing::rewrite(*this, launch, weights, symbols);
}

/// Splits the steps of one dot instruction off the last K loop.
void Scheduler::groupK() {
  int64_t size = target.findDot(dot).getGroup();
  if (size == 1 || k.empty() || mod(k.back().extent, size) != 0 ||
      lhs.offset.getStride(k.back().id) != 1 || !canPack() ||
      !dot.getTerm().empty())
    return;
  if (target.findDot(dot).getMatrix() && mod(k.back().extent, 2 * size) == 0)
    size *= 2;
  Loop outer{k.back().id, floorDiv(k.pop_back_val().extent, size)};
  Loop group{getFreshIndex(dot), size};
  k.append({outer, group});
  setLoops(dot, k);
  substituteIndices(dot, {{outer.id, outer.index() * size + group.index()}});
  dot.setGrouped(true);
  static_cast<Contraction &>(*this) = get(nest);
}

/// The matrices of a batch of weights follow each other in memory. But if other
/// loops repeat them, they come from the cache.
int64_t Scheduler::estimateStreamedBytes() {
  SmallVector<Loop> matrices, repeats, all = getLoopsInScope(nest);
  for (const Loop &loop : llvm::drop_end(all, 2))
    (rhs.offset.usesIndex(loop.id) ? matrices : repeats).push_back(loop);
  return estimateRhsBytes() *
         (isReused() && count(repeats) <= 2 ? count(matrices) : 1);
}

/// Whether each row of the lhs holds all of the batch, as a grouped
/// convolution's does, and all the weights fit in cache. Threads then divide
/// the rows, as they do in the kernels around.
bool Scheduler::hasNarrowGroups() {
  return batch.size() == 1 && !k.empty() && isReused() &&
         lhs.offset.getStride(batch.back().id) == k.back().extent &&
         count(batch) * estimateRhsBytes() <= l2Bytes / 2 && count(m) >= 128;
}

bool Scheduler::shouldPack(int64_t nr) {
  if (!canPack())
    return false;
  if (isReused() || rhs.offset.getStride(n.id) != 1)
    return true;
  // Otherwise the copy has to be repaid by rows that reuse it, and by a panel
  // too scattered to stay in cache.
  return count(m) >= 32 && estimateRhsBytes() > l2Bytes / 16 && n.extent != nr;
}

/// Two blocks of a panel, this and the prefetched one, take half the cache. A
/// single row reuses nothing, and needs blocks only to keep its digits.
int64_t Scheduler::chooseKc(int64_t nr) {
  if (k.empty())
    return 0;
  int64_t budget = maxRunningTerms;
  if (m.front().extent != 1)
    budget = std::min(budget, l2Bytes / 4 / (nr * rhsBytes));
  // Blocks are cut from the first K loop. If one step of that is too much, as
  // an image is for a filter's gradient, it takes in all loops but the last.
  if (k.size() >= 3 && !isReused() && !dot.getGrouped() &&
      count(ArrayRef(k).drop_front()) > budget) {
    mergeLoops(dot, ArrayRef(k).drop_back(), 0);
    static_cast<Contraction &>(*this) = get(nest);
  }
  int64_t steps =
      std::max<int64_t>(budget / count(ArrayRef(k).drop_front()), 1);
  std::optional<int64_t> extent = k.front().extent.asConstant();
  if (!extent)
    return steps;
  if (*extent <= steps + steps / 4)
    return 0;
  return llvm::divideCeil(*extent, llvm::divideCeil(*extent, steps));
}

/// An rhs that stays in cache is met by few rows at a time, so that a thread
/// writes rows that it will read again in the next kernel. A larger one is
/// streamed in once for as many rows as the cache can hold beside it.
int64_t Scheduler::chooseMc(int64_t mr) {
  int64_t rowBytes = count(k) * lhsBytes;
  bool staysInCache =
      n.extent.isConstant() && estimateRhsBytes() <= l2Bytes / 4;
  int64_t rows = staysInCache
                     ? std::clamp<int64_t>(l2Bytes / 32 / rowBytes, 1, 64)
                     : std::clamp<int64_t>(l2Bytes / 2 / rowBytes, 256, 1024);
  return llvm::alignTo(rows, mr);
}
