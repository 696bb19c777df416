// Turns each kernel into the code of one thread.

#include "BlockTile.h"
#include "dlc/Target/Common/RuntimeCalls.h"
#include "dlc/Dialect/Kernel/Analysis/Work.h"
#include "dlc/Target/CUDA/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace dlc::cuda {
#define GEN_PASS_DEF_LOWERKERNELSPASS
#include "dlc/Target/CUDA/Passes.h.inc"
} // namespace dlc::cuda

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;
namespace LLVM = mlir::LLVM;

/// What every card from sm_80 on can give a block.
static constexpr int64_t maxSharedBytes = 99 << 10;

static LogicalResult lowerKernel(FuncOp kernel, mlir::ModuleOp module,
                                 Library &library) {
  Thread thread(kernel, module, library);
  ForOp nest = kernel.getNest();
  bool isContraction =
      nest.getSchedule() && nest.getScheduleAttr().isContraction();
  Nest product = getProduct(nest);
  if (isContraction ? product.getIndices().size() != 1 ||
                          nest.getScheduleAttr().getStages() < 2
                    : isa_and_present<AttendOp>(product.getOperation()))
    return nest.emitOpError("needs a schedule from cuda-schedule-contractions");
  if (!isContraction)
    LoopEmitter(thread).emitKernel(nest);
  else if (auto dot = dyn_cast<DotOp>(*product))
    emitContraction(thread, nest, dot);
  else
    emitAttention(thread, nest, cast<AttendOp>(*product));
  if (thread.sharedBytes > maxSharedBytes)
    return nest.emitOpError("needs ")
           << thread.sharedBytes << " bytes of shared memory";

  KernelInterface interface{.symbols = thread.finish(),
                            .tasks = thread.blocks,
                            .scratchBytes = thread.scratchBytes,
                            .flops = countFlops(kernel),
                            .bytes = countBytes(kernel)};
  int64_t words =
      1 + kernel.getBody()->getNumArguments() + std::ssize(interface.symbols);
  mlir::ImplicitLocOpBuilder builder(kernel.getLoc(), kernel);
  interface.attachTo(LLVM::GlobalOp::create(
      builder, LLVM::LLVMArrayType::get(builder.getI64Type(), 3),
      /*isConstant=*/true, LLVM::Linkage::Internal, kernel.getSymName(),
      builder.getI64TensorAttr({thread.threads, thread.sharedBytes, words})));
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
    Library library;
    for (auto kernel :
         llvm::make_early_inc_range(getOperation().getOps<FuncOp>()))
      if (failed(lowerKernel(kernel, module, library)))
        return signalPassFailure();
    std::string messages = library.messages + '\0';
    LLVM::GlobalOp::create(
        builder, LLVM::LLVMArrayType::get(builder.getI8Type(), messages.size()),
        /*isConstant=*/true, LLVM::Linkage::External, "dlc_device_messages",
        builder.getStringAttr(messages));
  }
};
} // namespace
