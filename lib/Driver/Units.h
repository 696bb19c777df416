// Splits a lowered program into LLVM modules that link together again.

#ifndef DLC_LIB_DRIVER_UNITS_H
#define DLC_LIB_DRIVER_UNITS_H

#include "dlc/Target/Common/Host.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Module.h"

namespace dlc {

/// A module in the LLVM dialect that LLVM compiles on its own: the host
/// program, or some of its kernels.
struct Unit {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// Its position among the library's processors.
  size_t host;
};

/// Empties a lowered program into `units`.
void takeUnits(mlir::ModuleOp program, size_t host, std::vector<Unit> &units);

void registerTranslations(MLIRContext &context);

/// Any number of threads may use one of these.
struct UnitTranslator {
  /// Null after an error.
  std::unique_ptr<llvm::Module> translate(const Unit &unit,
                                          llvm::LLVMContext &context) const;

  /// The most capable first.
  std::vector<Host> hosts;
  llvm::StringSet<> kernels;
  /// Functions are named as in "resnet.conv_3", for profilers, and so that no
  /// kernel captures a call that the runtime makes.
  std::string prefix;
};

} // namespace dlc

#endif // DLC_LIB_DRIVER_UNITS_H
