// How generated code calls the runtime, and how a program calls its kernels.

#include "dlc/Conversion/Runtime.h"
#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/SHA1.h"

using namespace dlc;
namespace LLVM = mlir::LLVM;

static constexpr llvm::StringLiteral symbolsName = "kernel.symbols";
static constexpr llvm::StringLiteral launchName = "kernel.launch";

static mlir::ModuleOp getModule(mlir::OpBuilder &builder) {
  return builder.getBlock()->getParentOp()->getParentOfType<mlir::ModuleOp>();
}

Value dlc::emitRuntimeCall(mlir::ImplicitLocOpBuilder &builder, StringRef name,
                           Type resultType, ValueRange operands) {
  FailureOr<LLVM::LLVMFuncOp> function = LLVM::lookupOrCreateFn(
      builder, getModule(builder), name, llvm::to_vector(operands.getTypes()),
      resultType ? resultType : builder.getType<LLVM::LLVMVoidType>());
  return LLVM::CallOp::create(builder, *function, operands).getResult();
}

void dlc::emitFailure(mlir::ImplicitLocOpBuilder &builder, Value call,
                      StringRef message, Value first, Value second) {
  // Named by its contents, so that each message is kept once.
  std::string name =
      "message." +
      llvm::toHex(llvm::SHA1::hash(llvm::arrayRefFromStringRef(message)));
  mlir::ModuleOp module = getModule(builder);
  auto global = module.lookupSymbol<LLVM::GlobalOp>(name);
  if (!global) {
    auto top = mlir::OpBuilder::atBlockBegin(module.getBody());
    global = LLVM::GlobalOp::create(
        top, builder.getLoc(),
        LLVM::LLVMArrayType::get(builder.getI8Type(), message.size() + 1),
        /*isConstant=*/true, LLVM::Linkage::Private, name,
        builder.getStringAttr(message.str() + '\0'));
  }
  emitRuntimeCall(
      builder, "dlc_rt_fail", nullptr,
      {call, LLVM::AddressOfOp::create(builder, global), first, second});
}

void KernelInterface::attachTo(Operation *function) const {
  MLIRContext *context = function->getContext();
  function->setAttr(symbolsName, graph::DimsAttr::get(context, symbols));
  function->setAttr(launchName,
                    graph::DimsAttr::get(
                        context, {tasks, cycles, scratchBytes, flops, bytes}));
}

std::optional<KernelInterface>
KernelInterface::detachFrom(Operation *function) {
  auto symbols =
      dyn_cast_if_present<graph::DimsAttr>(function->removeAttr(symbolsName));
  auto launch =
      dyn_cast_if_present<graph::DimsAttr>(function->removeAttr(launchName));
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
