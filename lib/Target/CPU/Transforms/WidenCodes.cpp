// Stores 8-bit activations in 16 bits, where the dot instruction takes those.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Target/CPU/Passes.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_WIDENCODESPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::kernel;
namespace arith = mlir::arith;

static bool isLhs(mlir::OpOperand &use) {
  auto dot = dyn_cast<DotOp>(use.getOwner());
  return dot && &use == &dot.getLhsMutable() && !dot.getGrouped();
}

static bool gainsByWidening(mlir::OpOperand &use) {
  auto dot = dyn_cast<DotOp>(use.getOwner());
  return isLhs(use) && isInContraction(dot) &&
         cpu::getTarget(dot).findDot(dot).getRegisters() > 1;
}

static void widen(Value argument, Type wide) {
  Type byte = getScalarType(argument);
  argument.setType(BufferType::get(wide));
  for (Operation *user : argument.getUsers()) {
    mlir::ImplicitLocOpBuilder b(user->getLoc(), user);
    if (auto store = dyn_cast<StoreOp>(user))
      store.getValueMutable().assign(
          arith::ExtUIOp::create(b, wide, store.getValue()));
    if (auto load = dyn_cast<LoadOp>(user)) {
      b.setInsertionPointAfter(load);
      load.getResult().setType(wide);
      auto code = arith::TruncIOp::create(b, byte, load);
      load.getResult().replaceAllUsesExcept(code, code);
    }
  }
}

namespace {
struct WidenCodesPass : cpu::impl::WidenCodesPassBase<WidenCodesPass> {
  void runOnOperation() override {
    llvm::MapVector<Value, SmallVector<Value>> arguments;
    auto visit = [&](program::Launch launch, mlir::SymbolTable &) {
      for (Value buffer : launch.op.getBuffers())
        if (buffer.getDefiningOp<program::AllocOp>() &&
            getElementType(buffer).isUnsignedInteger(8))
          arguments[buffer].push_back(launch.getArgument(buffer));
    };
    if (failed(program::forEachLaunch(getOperation(), visit)))
      return signalPassFailure();

    Type wide = mlir::IntegerType::get(&getContext(), 16);
    for (auto &[buffer, inKernels] : arguments) {
      bool gains = false,
           isPossible = llvm::all_of(buffer.getUsers(),
                                     llvm::IsaPred<program::LaunchOp>);
      for (Value argument : inKernels) {
        for (mlir::OpOperand &use : argument.getUses()) {
          gains |= gainsByWidening(use);
          isPossible &= isLhs(use) || isa<LoadOp, StoreOp>(use.getOwner());
        }
      }
      if (!gains || !isPossible)
        continue;
      buffer.setType(BufferType::get(wide));
      for (Value argument : inKernels)
        widen(argument, wide);
    }
  }
};
} // namespace
