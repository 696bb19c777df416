// Places buffers in arenas, and constants among the weights.

#include "dlc/Dialect/Program/Analysis/FoldEvaluator.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"

#include <set>

namespace dlc::program {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::program;

/// Planning takes the square of how many buffers are live at once.
static constexpr size_t maxLive = 2048;

namespace {
struct Buffer {
  AllocOp op;
  /// The positions of the first and last operation that use it.
  int64_t birth;
  int64_t death;
  /// With typical values for the named sizes; never zero, so that buffers
  /// that are live together get an order.
  int64_t size;
  std::optional<int64_t> offset;
  /// The others that are live at some same time.
  SmallVector<Buffer *> interfering;
  /// It came when too many were live, and shares its memory with none.
  bool isApart = false;
};

struct PlanMemoryPass : program::impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override;
};
} // namespace

/// In order of birth. A buffer that a loop uses is live all through it.
static std::vector<Buffer>
findLifetimes(ArrayRef<AllocOp> arena,
              const DenseMap<Operation *, int64_t> &times) {
  std::vector<Buffer> buffers;
  for (AllocOp op : arena) {
    Buffer &buffer = buffers.emplace_back(
        Buffer{op, INT64_MAX, 0,
               std::max(estimate(op, op.getByteSize()), int64_t{1})});
    for (Operation *user : op->getUsers()) {
      int64_t time = times.at(op->getBlock()->findAncestorOpInBlock(*user));
      buffer.birth = std::min(buffer.birth, time);
      buffer.death = std::max(buffer.death, time);
    }
  }
  llvm::sort(buffers, [](const Buffer &lhs, const Buffer &rhs) {
    return lhs.birth < rhs.birth;
  });

  SmallVector<Buffer *> live;
  for (Buffer &buffer : buffers) {
    llvm::erase_if(live,
                   [&](Buffer *other) { return other->death < buffer.birth; });
    if ((buffer.isApart = live.size() == maxLive))
      continue;
    for (Buffer *other : live)
      other->interfering.push_back(&buffer);
    buffer.interfering = live;
    live.push_back(&buffer);
  }
  return buffers;
}

static bool isLower(const Buffer *lhs, const Buffer *rhs) {
  return lhs->offset < rhs->offset;
}

static int64_t findLowestGap(Buffer &buffer) {
  llvm::sort(buffer.interfering, isLower);
  int64_t offset = 0;
  for (const Buffer *other : buffer.interfering)
    if (other->offset && *other->offset < offset + buffer.size)
      offset = std::max(offset, *other->offset + other->size);
  return offset;
}

/// The interfering buffers below a buffer, less those that one of the others is
/// above.
static SmallVector<Buffer *> findSupports(Buffer &buffer) {
  llvm::sort(buffer.interfering, isLower);
  SmallVector<Buffer *> supports;
  for (Buffer *other : llvm::reverse(buffer.interfering))
    if (isLower(other, &buffer) && llvm::none_of(supports, [&](Buffer *higher) {
          return higher->birth <= other->death && other->birth <= higher->death;
        }))
      supports.push_back(other);
  return supports;
}

static void planArena(std::vector<Buffer> buffers) {
  SmallVector<Buffer *> order, apart;
  for (Buffer &buffer : buffers)
    (buffer.isApart ? apart : order).push_back(&buffer);
  llvm::sort(order, [](const Buffer *lhs, const Buffer *rhs) {
    return lhs->size > rhs->size;
  });
  for (Buffer *buffer : order)
    buffer->offset = findLowestGap(*buffer);

  llvm::sort(order, isLower);
  auto stack = [&](Buffer *buffer, ArrayRef<Buffer *> supports) {
    if (supports.empty())
      supports = ArrayRef(apart).take_back();
    buffer->op.getAboveMutable().assign(llvm::map_to_vector(
        supports, [](Buffer *support) -> Value { return support->op; }));
    buffer->op->moveBefore(&buffer->op->getBlock()->front());
  };
  for (Buffer *buffer : llvm::reverse(order))
    stack(buffer, findSupports(*buffer));
  // Those that are apart lie below all the rest, each on the one before.
  while (!apart.empty())
    stack(apart.pop_back_val(), {});
}

static void planArenas(mlir::Block *block) {
  auto segments = getSegments(*block);
  std::map<size_t, SmallVector<AllocOp>> arenas;
  DenseMap<Operation *, int64_t> times;
  for (auto [time, op] : llvm::enumerate(*block)) {
    times[&op] = static_cast<int64_t>(time);
    if (auto alloc = dyn_cast<AllocOp>(op))
      arenas[segments.find(alloc.getSize())].push_back(alloc);
  }
  for (const auto &[segment, arena] : arenas)
    planArena(findLifetimes(arena, times));
}

namespace {
/// Gives out offsets in a block of memory that only grows.
struct Extent {
  uint64_t take(uint64_t bytes) {
    return std::exchange(end, end + llvm::alignTo(bytes, bufferAlignment));
  }
  uint64_t end = 0;
};

/// Equal weights are kept once, whichever functions they are in.
class Weights {
public:
  uint64_t place(Attribute value) {
    return place(identify(value), graph::getConstantBytes(value).size());
  }
  uint64_t place(FoldOp fold) {
    return place(identify(fold.getResult()), fold.getByteSize());
  }

private:
  /// The same for all buffers with the same elements.
  using Identity = const void *;

  uint64_t place(Identity identity, uint64_t bytes) {
    auto [found, isNew] = offsets.try_emplace(identity);
    if (isNew)
      found->second = extent.take(bytes);
    return found->second;
  }

  Identity identify(Attribute value) {
    ArrayRef<char> bytes = graph::getConstantBytes(value);
    return &*constants.insert({bytes.size(), llvm::toStringRef(bytes)}).first;
  }

  Identity identify(Value buffer) {
    auto fold = buffer.getDefiningOp<FoldOp>();
    if (!fold)
      return identify(buffer.getDefiningOp<ConstantOp>().getValue());
    std::vector<Identity> sources;
    for (Value source : fold.getSources())
      sources.push_back(identify(source));
    SmallVector<FoldOp, 1> &similar = folds[{fold.getSize(), sources}];
    for (FoldOp other : similar)
      if (mlir::OperationEquivalence::isRegionEquivalentTo(
              &fold.getKernel().getRegion(), &other.getKernel().getRegion(),
              mlir::OperationEquivalence::IgnoreLocations))
        return other.getOperation();
    return similar.emplace_back(fold).getOperation();
  }

  Extent extent;
  std::set<std::pair<size_t, StringRef>> constants;
  std::map<std::pair<uint64_t, std::vector<Identity>>, SmallVector<FoldOp, 1>>
      folds;
  DenseMap<Identity, uint64_t> offsets;
};
} // namespace

void PlanMemoryPass::runOnOperation() {
  Weights weights;
  Extent state;
  for (EntryOp entry : getOperation().getOps<EntryOp>()) {
    entry.walk(planArenas);
    DenseSet<Operation *> placed;
    entry.walk([&](Operation *user) {
      if (isa<FoldOp>(user))
        return;
      for (Value operand : user->getOperands()) {
        if (!isKnown(operand) || !placed.insert(operand.getDefiningOp()).second)
          continue;
        if (auto constant = operand.getDefiningOp<ConstantOp>())
          constant.setOffset(weights.place(constant.getValue()));
        if (auto fold = operand.getDefiningOp<FoldOp>())
          fold.setOffset(weights.place(fold));
      }
    });
    for (PreparedOp op : entry.getOps<PreparedOp>())
      op.setOffset(state.take(op.getByteSize()));
  }

  std::map<StringRef, VariableOp> variables =
      collectByName<VariableOp>(getOperation());
  for (auto [name, op] : variables) {
    op.setOffset(state.take(op.getByteSize()));
    if (op.getValue())
      op.setValueOffset(weights.place(*op.getValue()));
  }
  for (EntryOp entry : getOperation().getOps<EntryOp>())
    for (VariableOp op : entry.getOps<VariableOp>())
      op.setOffset(variables.at(op.getName()).getOffset());
}
