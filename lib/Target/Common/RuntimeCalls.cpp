// How generated code calls the runtime, and how a program calls its kernels.

#include "dlc/Target/Common/RuntimeCalls.h"
#include "dlc/Dialect/Kernel/Analysis/Work.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace dlc;
namespace LLVM = mlir::LLVM;

static constexpr llvm::StringLiteral symbolsName = "kernel.symbols";
static constexpr llvm::StringLiteral messagesName = "kernel.messages";
static constexpr llvm::StringLiteral launchName = "kernel.launch";

Value dlc::emitRuntimeCall(mlir::ImplicitLocOpBuilder &builder, StringRef name,
                           Type resultType, ValueRange operands) {
  FailureOr<LLVM::LLVMFuncOp> function = LLVM::lookupOrCreateFn(
      builder,
      builder.getBlock()->getParent()->getParentOfType<mlir::ModuleOp>(), name,
      llvm::to_vector(operands.getTypes()),
      resultType ? resultType : builder.getType<LLVM::LLVMVoidType>());
  return LLVM::CallOp::create(builder, *function, operands).getResult();
}

Dim dlc::getMessageSymbol(size_t check) {
  return Dim::symbol("dlc.message" + std::to_string(check));
}

Dim dlc::getMessageSymbol(kernel::CheckOp op) {
  auto checks = kernel::getChecks(op->getParentOfType<kernel::FuncOp>());
  return getMessageSymbol(llvm::find(checks, op) - checks.begin());
}

KernelInterface KernelInterface::describe(kernel::FuncOp kernel) {
  auto messages = llvm::map_to_vector(
      kernel::getChecks(kernel),
      [](kernel::CheckOp op) -> Attribute { return op.getMessageAttr(); });
  return {.flops = kernel::countFlops(kernel),
          .bytes = kernel::countBytes(kernel),
          .messages = mlir::ArrayAttr::get(kernel.getContext(), messages)};
}

void KernelInterface::attachTo(Operation *function) const {
  MLIRContext *context = function->getContext();
  function->setAttr(symbolsName, DimsAttr::get(context, symbols));
  function->setAttr(messagesName, messages);
  function->setAttr(
      launchName,
      DimsAttr::get(context, {tasks, cycles, scratchBytes, flops, bytes}));
}

std::optional<KernelInterface>
KernelInterface::detachFrom(Operation *function) {
  auto symbols =
      dyn_cast_if_present<DimsAttr>(function->removeAttr(symbolsName));
  auto launch = dyn_cast_if_present<DimsAttr>(function->removeAttr(launchName));
  auto messages =
      dyn_cast_if_present<mlir::ArrayAttr>(function->removeAttr(messagesName));
  if (!symbols || !messages || !launch || launch.getValue().size() != 5)
    return std::nullopt;
  ArrayRef<Dim> values = launch.getValue();
  return KernelInterface{Shape(symbols.getValue()),
                         values[0],
                         values[1],
                         values[2],
                         values[3],
                         values[4],
                         messages};
}
