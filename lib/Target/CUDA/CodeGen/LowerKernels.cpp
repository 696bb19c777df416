// Turns each kernel into the code of one thread.

#include "BlockTile.h"
#include "dlc/Target/CUDA/Passes.h"
#include "dlc/Target/Common/RuntimeCalls.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_LOWERKERNELSPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;
namespace LLVM = mlir::LLVM;

/// The driver passes at most 4 KB.
static constexpr int64_t maxParameterWords = 512;

static LogicalResult checkLegal(FuncOp kernel) {
  auto check = [](Operation *op) -> mlir::WalkResult {
    Attribute schedule = op->getAttr("schedule");
    auto dot = dyn_cast<DotOp>(op);
    auto attend = dyn_cast<AttendOp>(op);
    if ((dot && (!dot.getTerm().empty() || dot.getGrouped())) ||
        (schedule && !isa<LoopsAttr, MatmulAttr>(schedule)))
      return op->emitOpError("cannot be lowered for a GPU");
    if (attend && !getMatmulSchedule(cast<Nest>(op->getParentOp())))
      return op->emitOpError(
          "needs a schedule from cuda-schedule-contractions");
    return success();
  };
  return failure(kernel.walk(check).wasInterrupted());
}

static void emitNest(Thread &thread, ForOp nest) {
  if (!getMatmulSchedule(nest))
    LoopEmitter(thread).emitKernel(nest);
  else if (DotOp dot = Contraction::get(nest).getDot())
    emitContraction(thread, nest, dot);
  else
    emitAttention(thread, nest, *nest.getOps<AttendOp>().begin());
}

static LogicalResult lowerKernel(FuncOp kernel, mlir::ModuleOp module) {
  if (failed(checkLegal(kernel)))
    return failure();
  Thread thread(kernel, module);
  int64_t threads = usualBlockThreads;
  for (ForOp nest : kernel.getOps<ForOp>())
    threads = getRequiredThreads(nest).value_or(threads);
  Dim blocks;
  for (ForOp nest : kernel.getOps<ForOp>()) {
    if (getRequiredThreads(nest).value_or(threads) != threads ||
        (hasScratch(nest) && !llvm::hasSingleElement(*kernel.getBody())))
      return nest.emitOpError("cannot share its blocks with the other nests");
    blocks += countBlocks(nest, threads);
  }
  thread.setGrid(blocks, threads);

  Dim block = thread.block;
  for (ForOp nest : kernel.getOps<ForOp>()) {
    Dim count = countBlocks(nest, threads);
    thread.formulas.when(count == blocks ? 1 : min(block + 1, count - block),
                         [&] {
                           thread.block = thread.bind(block, count);
                           thread.reuseShared();
                           emitNest(thread, nest);
                         });
    block -= count;
  }
  if (thread.sharedBytes > getTarget(kernel).getSharedBytes())
    return kernel.getNest().emitOpError("needs ")
           << thread.sharedBytes << " bytes of shared memory";

  KernelInterface interface = KernelInterface::describe(kernel);
  interface.symbols = thread.finish();
  interface.tasks = blocks;
  interface.scratchBytes = thread.scratchBytes;
  int64_t words =
      1 + kernel.getBody()->getNumArguments() + std::ssize(interface.symbols);
  if (words >= maxParameterWords)
    return kernel.emitOpError("takes ")
           << words
           << " tensors and sizes, which is more than a GPU's kernel can";
  mlir::ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  interface.attachTo(LLVM::GlobalOp::create(
      builder, LLVM::LLVMArrayType::get(builder.getI64Type(), 4),
      /*isConstant=*/true, LLVM::Linkage::Internal, kernel.getSymName(),
      builder.getI64TensorAttr({thread.threads, thread.sharedBytes, words,
                                !interface.messages.empty()})));
  kernel.erase();
  return success();
}

namespace {
struct LowerKernelsPass : cuda::impl::LowerKernelsPassBase<LowerKernelsPass> {
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    cuda::registerDialects(registry);
  }

  void runOnOperation() override {
    auto builder = mlir::ImplicitLocOpBuilder::atBlockEnd(
        getOperation().getLoc(), getOperation().getBody());
    auto module = mlir::ModuleOp::create(builder, kernelsModuleName);
    for (auto kernel :
         llvm::make_early_inc_range(getOperation().getOps<FuncOp>()))
      if (failed(lowerKernel(kernel, module)))
        return signalPassFailure();
  }
};
} // namespace
