// How generated code calls the runtime, and how a program calls its kernels.

#include "dlc/Target/Common/RuntimeCalls.h"
#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace dlc;
namespace LLVM = mlir::LLVM;

static constexpr llvm::StringLiteral symbolsName = "kernel.symbols";
static constexpr llvm::StringLiteral launchName = "kernel.launch";

template <typename Op>
static Op getEnclosing(mlir::OpBuilder &builder) {
  return builder.getBlock()->getParent()->getParentOfType<Op>();
}

Value dlc::emitRuntimeCall(mlir::ImplicitLocOpBuilder &builder, StringRef name,
                           Type resultType, ValueRange operands) {
  FailureOr<LLVM::LLVMFuncOp> function = LLVM::lookupOrCreateFn(
      builder, getEnclosing<mlir::ModuleOp>(builder), name,
      llvm::to_vector(operands.getTypes()),
      resultType ? resultType : builder.getType<LLVM::LLVMVoidType>());
  return LLVM::CallOp::create(builder, *function, operands).getResult();
}

void dlc::emitFailure(mlir::ImplicitLocOpBuilder &builder, Value call,
                      StringRef message, Value first, Value second) {
  // A function's messages lie just before it, so that no search is long. The
  // linker merges equal ones.
  auto function = getEnclosing<mlir::FunctionOpInterface>(builder);
  mlir::StringAttr text = builder.getStringAttr(message.str() + '\0');
  auto getPrevious = [](Operation *op) {
    return dyn_cast_if_present<LLVM::GlobalOp>(op->getPrevNode());
  };
  LLVM::GlobalOp global = getPrevious(function);
  int64_t others = 0;
  for (; global && global.getValueAttr() != text; ++others)
    global = getPrevious(global);
  if (!global) {
    mlir::OpBuilder before(function);
    global = LLVM::GlobalOp::create(
        before, builder.getLoc(),
        LLVM::LLVMArrayType::get(builder.getI8Type(), text.size()),
        /*isConstant=*/true, LLVM::Linkage::Private,
        (function.getName() + ".message" + Twine(others)).str(), text);
    global.setUnnamedAddr(LLVM::UnnamedAddr::Global);
  }
  emitRuntimeCall(
      builder, "dlc_rt_fail", nullptr,
      {call, LLVM::AddressOfOp::create(builder, global), first, second});
}

void KernelInterface::attachTo(Operation *function) const {
  MLIRContext *context = function->getContext();
  function->setAttr(symbolsName, DimsAttr::get(context, symbols));
  function->setAttr(launchName,
                    DimsAttr::get(
                        context, {tasks, cycles, scratchBytes, flops, bytes}));
}

std::optional<KernelInterface>
KernelInterface::detachFrom(Operation *function) {
  auto symbols =
      dyn_cast_if_present<DimsAttr>(function->removeAttr(symbolsName));
  auto launch =
      dyn_cast_if_present<DimsAttr>(function->removeAttr(launchName));
  if (!symbols || !launch || launch.getValue().size() != 5)
    return std::nullopt;
  ArrayRef<Dim> values = launch.getValue();
  return KernelInterface{Shape(symbols.getValue()),
                         values[0],
                         values[1],
                         values[2],
                         values[3],
                         values[4]};
}
