// Lays out the right operands of contractions as panels.

#include "dlc/Dialect/Graph/IR/Constants.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"

namespace dlc::program {
#define GEN_PASS_DEF_PACKOPERANDSPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::program;
using kernel::DotOp;
using kernel::Loop;

namespace {
/// The packed form of one dot's right operand.
struct Panels {
  Panels(kernel::ForOp nest, DotOp dot);

  /// All the loops over the operand, with the columns last.
  SmallVector<Loop> getLoops() const;
  Dim getSize() const;
  Dim getOffset() const;

  SmallVector<Loop> batch;
  SmallVector<Loop> depth;
  Loop column;
  int64_t width;
};

class PackOperandsPass
    : public program::impl::PackOperandsPassBase<PackOperandsPass> {
  void runOnOperation() override;
  Value packConstant(Launch launch, DotOp dot, const Panels &panels);

  /// Layers that share weights share their panels too.
  DenseMap<std::tuple<mlir::Block *, Attribute, Attribute>, Value>
      packedConstants;
};
} // namespace

Panels::Panels(kernel::ForOp nest, DotOp dot)
    : batch(kernel::getLoopsInScope(nest)), depth(kernel::getLoops(dot)),
      column(batch.pop_back_val()),
      width(nest.getScheduleAttr().getTile()[nest.getIndices().size() - 1]) {
  llvm::erase_if(batch, [&](const Loop &loop) {
    return !dot.getRhsOffset().usesIndex(loop.id);
  });
}

SmallVector<Loop> Panels::getLoops() const {
  SmallVector<Loop> loops = batch;
  loops.append(depth);
  loops.push_back(column);
  return loops;
}

Dim Panels::getSize() const {
  return kernel::getTripCount(batch) * ceilDiv(column.extent, width) *
         kernel::getTripCount(depth) * width;
}

Dim Panels::getOffset() const {
  Dim offset;
  for (const Loop &loop : batch)
    offset = offset * loop.extent + loop.index();
  offset =
      offset * ceilDiv(column.extent, width) + floorDiv(column.index(), width);
  for (const Loop &loop : depth)
    offset = offset * loop.extent + loop.index();
  return offset * width + mod(column.index(), width);
}

/// Null unless the operand is a constant, read with fixed strides.
Value PackOperandsPass::packConstant(Launch launch, DotOp dot,
                                     const Panels &panels) {
  ConstantOp constant = launch.getConstant(dot.getRhs());
  Dim start = kernel::atFirstIteration(dot.getRhsOffset());
  Shape layout = {start, panels.width, std::ssize(panels.batch)};
  for (const Loop &loop : panels.getLoops()) {
    std::optional<Dim> stride = dot.getRhsOffset().getStride(loop.id);
    if (!stride)
      return nullptr;
    layout.append({loop.extent, *stride});
  }
  if (!constant || !asConstants(layout))
    return nullptr;
  Value &packed =
      packedConstants[{constant->getBlock(), constant.getValue(),
                       DimsAttr::get(&getContext(), layout)}];
  if (packed)
    return packed;

  // Where each iteration of some loops finds its element.
  auto listOffsets = [&](ArrayRef<Loop> loops) {
    std::vector<int64_t> offsets = {0};
    for (const Loop &loop : loops) {
      int64_t stride = dot.getRhsOffset().getStride(loop.id)->getConstantTerm();
      for (int64_t outer : std::exchange(offsets, {}))
        for (int64_t i : llvm::seq(loop.extent.getConstantTerm()))
          offsets.push_back(outer + i * stride);
    }
    return offsets;
  };
  Type type = kernel::getElementType(constant);
  std::vector<int64_t> depths = listOffsets(panels.depth);
  std::vector<int64_t> columns = listOffsets(panels.column);

  int64_t bytes = getByteWidth(type);
  mlir::AsmResourceBlob blob =
      graph::allocateBlob(panels.getSize().getConstantTerm() * bytes);
  char *target = blob.getMutableData().data();
  const char *source =
      constant.getBytes().data() + start.getConstantTerm() * bytes;
  for (int64_t batch : listOffsets(panels.batch)) {
    for (size_t first = 0; first < columns.size(); first += panels.width) {
      auto panel = ArrayRef(columns).drop_front(first).take_front(panels.width);
      for (int64_t depth : depths) {
        for (auto [position, column] : llvm::enumerate(panel))
          std::memcpy(target + position * bytes,
                      source + (batch + depth + column) * bytes, bytes);
        target += panels.width * bytes;
      }
    }
  }

  mlir::ImplicitLocOpBuilder builder(constant.getLoc(), constant);
  return packed =
             ConstantOp::create(builder, constant.getType(),
                                graph::getConstantAttr(type, std::move(blob)),
                                /*offset=*/nullptr);
}

static Value packAtRunTime(Launch launch, DotOp dot, const Panels &panels,
                           mlir::SymbolTable &symbols) {
  // With no names in them, the panels are the same in each step of a loop.
  Operation *place = launch.op;
  if (!hasSymbols(panels.getSize()) && !hasSymbols(dot.getRhsOffset()))
    place = launch.findLoopThatKeeps(dot.getRhs());
  mlir::ImplicitLocOpBuilder builder(launch.function.getLoc(), place);
  Value packed =
      AllocOp::create(builder, dot.getRhs().getType(), panels.getSize(), {});
  Launch packer = Launch::create(builder, builder.getLoc(), symbols, "pack");
  packer.enterLoops(builder, panels.getLoops());
  Value element = kernel::LoadOp::create(
      builder,
      kernel::Access{packer.getArgument(launch.getBuffer(dot.getRhs())),
                     dot.getRhsOffset()});
  kernel::StoreOp::create(builder, element, packer.getArgument(packed),
                          panels.getOffset());
  return packed;
}

void PackOperandsPass::runOnOperation() {
  packedConstants.clear();
  mlir::SymbolTable symbols(getOperation());
  FailureOr<SmallVector<Launch>> launches = getLaunches(symbols);
  if (failed(launches))
    return signalPassFailure();

  for (Launch launch : *launches) {
    launch.function.walk([&](DotOp dot) {
      auto nest = dyn_cast<kernel::ForOp>(dot->getParentOp());
      if (!nest || !nest.getSchedule() || !nest.getScheduleAttr().getPack())
        return;
      Panels panels(nest, dot);
      Value packed = packConstant(launch, dot, panels);
      if (!packed)
        packed = packAtRunTime(launch, dot, panels, symbols);
      dot.getRhsMutable().assign(launch.getArgument(packed));
      dot.setRhsOffset(panels.getOffset());
    });
    launch.dropUnusedArguments();
  }
}
