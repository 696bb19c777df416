// Turns each kernel into a function that obeys its schedule.

#include "TileEmitter.h"
#include "dlc/Target/CPU/Passes.h"
#include "dlc/Target/Common/RuntimeCalls.h"
#include "mlir/IR/Threading.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_LOWERKERNELSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::cpu;
namespace LLVM = mlir::LLVM;

/// Only a kernel's first nest may use scratch, which it keeps from call to
/// call.
static bool isSimple(kernel::Nest nest) {
  return nest->getRegion(0).getOps<kernel::Nest>().empty() &&
         nest->getRegion(0).getOps<kernel::ScratchOp>().empty();
}

static LogicalResult checkLegal(kernel::FuncOp kernel) {
  auto check = [&](kernel::Nest nest) -> mlir::WalkResult {
    Attribute schedule = nest.getScheduleAttr();
    auto dot = dyn_cast<kernel::DotOp>(*nest);
    if (dot && dot.getBitFields() &&
        (!getLoopsSchedule(dot) ||
         getLoopsSchedule(dot).getTile().asArrayRef().end()[-2] !=
             8 / dot.getFieldBits()))
      return dot.emitOpError("has bit fields that are not unrolled");
    if (dot && dot.getGrouped() && !dot.getBitFields() &&
        (dot.getPack() ||
         !getMatmulSchedule(cast<kernel::Nest>(dot->getParentOp()))))
      return dot.emitOpError("is grouped, but not scheduled and packed");
    if (isa<kernel::AttendOp>(*nest) ||
        (nest->getParentOp() == kernel && nest->getPrevNode() &&
         !isSimple(nest)) ||
        (schedule && !isa<LoopsAttr, MatmulAttr>(schedule)))
      return nest.emitOpError("cannot be lowered for a processor");
    return success();
  };
  auto checkStore = [](kernel::StoreOp store) -> mlir::WalkResult {
    if (store.getAtomic())
      return store.emitOpError("cannot be atomic on a processor");
    return success();
  };
  return failure(kernel.walk(check).wasInterrupted() ||
                 kernel.walk(checkStore).wasInterrupted());
}

/// Replaces the kernel by a function.
static mlir::func::FuncOp lowerKernel(kernel::FuncOp kernel,
                                      int64_t extraCycles) {
  mlir::ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  Type pointer = builder.getType<LLVM::LLVMPointerType>();
  Type integer = builder.getI64Type();
  auto function = mlir::func::FuncOp::create(
      builder, kernel.getSymName(),
      builder.getFunctionType({pointer, integer, integer, pointer, pointer},
                              {}));
  builder.setInsertionPointToStart(function.addEntryBlock());

  int32_t words = 0;
  auto takeArgument = [&](Type type) -> Value {
    return LLVM::LoadOp::create(
        builder, type,
        LLVM::GEPOp::create(builder, pointer, integer, function.getArgument(0),
                            ArrayRef<LLVM::GEPArg>(words++)));
  };
  Value call = takeArgument(pointer);
  Instance instance;
  for (Value buffer : kernel.getBody()->getArguments())
    instance.values[buffer] = takeArgument(pointer);

  KernelInterface interface = KernelInterface::describe(kernel);
  kernel::FormulaEmitter formulas(builder, [&](StringRef name) {
    interface.symbols.push_back(Dim::symbol(name));
    return takeArgument(integer);
  });
  auto nests = llvm::to_vector(kernel.getOps<kernel::ForOp>());
  Dim tasks = TileEmitter::countTasks(nests.front());
  interface.tasks = nests.size() == 1 ? tasks : max(tasks, 1);
  Dim begin = formulas.bindIndex(function.getArgument(1), interface.tasks);
  Dim end = formulas.bindIndex(function.getArgument(2), interface.tasks + 1);
  TileEmitter emitter(builder, formulas, getTarget(kernel), call,
                      function.getArgument(3), function.getArgument(4));
  formulas.when(nests.size() == 1 ? 1 : tasks, [&] {
    emitter.emitFor(nests.front(), Tile{{instance}}, Range{begin, end});
  });
  Dim ticks = estimateTicks(nests.front());
  for (kernel::ForOp nest : llvm::drop_begin(nests)) {
    auto getShare = [&](const Dim &task) {
      return formulas.bindIndex(formulas.emit(
          floorDiv(task * TileEmitter::countTasks(nest), interface.tasks)));
    };
    Range share{getShare(begin), getShare(end)};
    formulas.when(share.end - share.begin,
                  [&] { emitter.emitFor(nest, Tile{{instance}}, share); });
    ticks += estimateTicks(nest);
  }
  mlir::func::ReturnOp::create(builder);

  // What is worth dividing is too large for the first cache, so a copy waits
  // for the second.
  constexpr int64_t bytesPerCycle = 32;
  interface.cycles = max(floorDiv(ticks, ticksPerCycle),
                         floorDiv(interface.bytes, bytesPerCycle)) +
                     extraCycles;
  interface.scratchBytes = emitter.getScratchBytes();
  interface.attachTo(function);
  kernel.erase();
  return function;
}

namespace {
struct LowerKernelsPass : cpu::impl::LowerKernelsPassBase<LowerKernelsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void LowerKernelsPass::runOnOperation() {
  auto kernels = llvm::to_vector(getOperation().getOps<kernel::FuncOp>());
  if (!llvm::all_of(llvm::map_range(kernels, checkLegal), succeeded))
    return signalPassFailure();

  // Enough parts to keep threads evenly busy, though each costs LLVM 2 ms.
  constexpr size_t usualParts = 16, maxKernelsInPart = 64;
  size_t count = std::min(
      kernels.size(), std::max(usualParts, kernels.size() / maxKernelsInPart));
  auto builder = mlir::ImplicitLocOpBuilder::atBlockEnd(
      getOperation().getLoc(), getOperation().getBody());
  SmallVector<mlir::ModuleOp> parts;
  while (parts.size() < count)
    parts.push_back(mlir::ModuleOp::create(builder));
  for (auto [number, kernel] : llvm::enumerate(kernels)) {
    mlir::Block *body = parts[number % count].getBody();
    kernel->moveBefore(body, body->end());
  }

  SmallVector<mlir::func::FuncOp> functions(kernels.size());
  mlir::parallelFor(&getContext(), 0, count, [&](size_t part) {
    for (size_t i = part; i < kernels.size(); i += count)
      functions[i] = lowerKernel(kernels[i], shareAll ? 1 << 24 : 0);
  });
  for (mlir::func::FuncOp function : functions) {
    auto declaration = LLVM::LLVMFuncOp::create(
        builder, function.getName(),
        LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                    function.getArgumentTypes()));
    KernelInterface::detachFrom(function)->attachTo(declaration);
  }
}
