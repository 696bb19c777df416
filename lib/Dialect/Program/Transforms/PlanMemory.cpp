// Places buffers in one arena, and constants among the weights.

#include "dlc/Dialect/Program/Transforms/Passes.h"

namespace dlc::program {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::program;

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
  SmallVector<Buffer *> rivals;
};

struct PlanMemoryPass : program::impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override;
};
} // namespace

/// In order of birth. A buffer from outside a loop is live all through it.
static std::vector<Buffer> findLifetimes(EntryOp entry) {
  DenseMap<Operation *, std::pair<int64_t, int64_t>> spans;
  int64_t time = 0;
  entry.walk([&](Operation *op, const mlir::WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      spans[op].first = ++time;
    spans[op].second = time;
  });

  std::vector<Buffer> buffers;
  entry.walk([&](AllocOp op) {
    Buffer &buffer = buffers.emplace_back(
        Buffer{op, time, 0, std::max(estimate(op.getByteSize()), int64_t{1})});
    for (Operation *user : op->getUsers()) {
      auto [first, last] =
          spans.at(op->getBlock()->findAncestorOpInBlock(*user));
      buffer.birth = std::min(buffer.birth, first);
      buffer.death = std::max(buffer.death, last);
    }
  });
  llvm::sort(buffers, [](const Buffer &lhs, const Buffer &rhs) {
    return lhs.birth < rhs.birth;
  });

  SmallVector<Buffer *> live;
  for (Buffer &buffer : buffers) {
    llvm::erase_if(live,
                   [&](Buffer *other) { return other->death < buffer.birth; });
    for (Buffer *other : live)
      other->rivals.push_back(&buffer);
    buffer.rivals = live;
    live.push_back(&buffer);
  }
  return buffers;
}

static bool isLower(const Buffer *lhs, const Buffer *rhs) {
  return lhs->offset < rhs->offset;
}

static int64_t findLowestGap(Buffer &buffer) {
  llvm::sort(buffer.rivals, isLower);
  int64_t offset = 0;
  for (const Buffer *rival : buffer.rivals)
    if (rival->offset && *rival->offset < offset + buffer.size)
      offset = std::max(offset, *rival->offset + rival->size);
  return offset;
}

static void planArena(EntryOp entry) {
  std::vector<Buffer> buffers = findLifetimes(entry);
  auto order = llvm::to_vector(llvm::make_pointer_range(buffers));
  llvm::sort(order, [](const Buffer *lhs, const Buffer *rhs) {
    return lhs->size > rhs->size;
  });
  for (Buffer *buffer : order)
    buffer->offset = findLowestGap(*buffer);

  llvm::sort(order, isLower);
  for (Buffer *buffer : llvm::reverse(order)) {
    SmallVector<Value> below;
    for (Buffer *rival : buffer->rivals)
      if (isLower(rival, buffer))
        below.push_back(rival->op);
    buffer->op.getAboveMutable().assign(below);
    buffer->op->moveBefore(&entry.getBody()->front());
  }
}

static void planWeights(EntryOp entry) {
  llvm::SetVector<Operation *> constants;
  entry.walk([&](LaunchOp launch) {
    for (Value operand : launch.getBuffers())
      if (auto constant = operand.getDefiningOp<ConstantOp>())
        constants.insert(constant);
  });
  uint64_t offset = 0;
  for (Operation *op : constants) {
    auto constant = cast<ConstantOp>(op);
    constant.setOffset(offset);
    offset += llvm::alignTo(constant.getBytes().size(), bufferAlignment);
  }
}

void PlanMemoryPass::runOnOperation() {
  for (EntryOp entry : getOperation().getOps<EntryOp>()) {
    planArena(entry);
    planWeights(entry);
  }
}
