// Turns each kernel into a function that obeys its schedule.

#include "TileEmitter.h"
#include "dlc/Target/Common/RuntimeCalls.h"
#include "dlc/Dialect/Kernel/Analysis/Work.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_LOWERKERNELSPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::cpu;
namespace LLVM = mlir::LLVM;

static void lowerKernel(kernel::FuncOp kernel, int64_t extraCycles) {
  mlir::ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  Type pointer = builder.getType<LLVM::LLVMPointerType>();
  Type integer = builder.getI64Type();
  auto function = mlir::func::FuncOp::create(
      builder, kernel.getSymName(),
      builder.getFunctionType({pointer, integer, integer, pointer}, {}));
  function.setPrivate();
  function->setAttr("llvm.linkage", builder.getAttr<LLVM::LinkageAttr>(
                                        LLVM::Linkage::Internal));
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

  KernelInterface interface;
  kernel::FormulaEmitter formulas(builder, [&](StringRef name) {
    interface.symbols.push_back(Dim::symbol(name));
    return takeArgument(integer);
  });
  kernel::ForOp nest = kernel.getNest();
  interface.tasks = TileEmitter::countTasks(nest);
  Dim begin = formulas.bindIndex(function.getArgument(1), interface.tasks);
  Dim end = formulas.bindIndex(function.getArgument(2), interface.tasks + 1);
  TileEmitter emitter(builder, formulas, call, function.getArgument(3));
  emitter.emitFor(nest, Tile{{instance}}, Range{begin, end});
  mlir::func::ReturnOp::create(builder);

  interface.cycles = floorDiv(estimateTicks(nest), ticksPerCycle) + extraCycles;
  interface.scratchBytes = emitter.getScratchBytes();
  interface.flops = countFlops(kernel);
  interface.bytes = countBytes(kernel);
  interface.attachTo(function);
  kernel.erase();
}

namespace {
struct LowerKernelsPass : cpu::impl::LowerKernelsPassBase<LowerKernelsPass> {
  using Base::Base;
  void runOnOperation() override {
    for (auto kernel :
         llvm::make_early_inc_range(getOperation().getOps<kernel::FuncOp>()))
      lowerKernel(kernel, shareAll ? 1 << 24 : 0);
  }
};
} // namespace
