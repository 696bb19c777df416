// What the driver asks of a target.

#ifndef DLC_TARGET_COMMON_BACKEND_H
#define DLC_TARGET_COMMON_BACKEND_H

#include "dlc/Conversion/Passes.h"
#include "dlc/Target/Common/Host.h"
#include "mlir/Pass/PassManager.h"

namespace dlc {

/// The module attribute that describes the target to its own passes.
inline constexpr llvm::StringLiteral targetAttrName = "dlc.target";

/// Null if no module around `op` has a target of this kind.
template <typename TargetAttr>
TargetAttr findTarget(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto target = op->getDiscardableAttr(targetAttrName))
      return dyn_cast<TargetAttr>(target);
  return nullptr;
}

/// The members come in the order in which the driver calls them.
class Backend {
public:
  virtual ~Backend() = default;

  /// Rewrites an optimised graph for inference.
  virtual void addGraphPasses(mlir::OpPassManager &function) const {}
  /// Writes the target onto the module.
  virtual void addTargetPass(mlir::OpPassManager &passes) const = 0;
  virtual FusionOptions getFusionOptions() const = 0;
  /// Rewrites the kernels, whose loops are still as fusion wrote them.
  virtual void addKernelPasses(mlir::OpPassManager &passes) const = 0;
  /// Schedules the kernels, packs their operands and merges equal ones.
  virtual void addSchedulingPasses(mlir::OpPassManager &passes) const = 0;

  /// The library has code for each, and they come most capable first.
  virtual std::vector<Host> getHosts() const = 0;
  /// The compute capability, as in 80; 0 if kernels run on the host.
  virtual uint32_t getGPU() const { return 0; }
  /// Whether later GPUs cannot run the code.
  virtual bool needsExactGPU() const { return false; }
  /// Lowers the kernels into modules within the program's, for one of those.
  virtual void addLoweringPasses(mlir::OpPassManager &passes,
                                 size_t host) const = 0;
  /// Takes out those modules, now in the LLVM dialect, that are not for the
  /// host. With `stopsAtLLVM` the text is LLVM IR.
  virtual FailureOr<std::string> takeDeviceCode(mlir::ModuleOp program,
                                                bool stopsAtLLVM) const {
    return std::string();
  }
};

} // namespace dlc

#endif // DLC_TARGET_COMMON_BACKEND_H
