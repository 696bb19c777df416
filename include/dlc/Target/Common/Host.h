// The processor that a library's own code runs on, as LLVM needs to know it.

#ifndef DLC_TARGET_COMMON_HOST_H
#define DLC_TARGET_COMMON_HOST_H

#include "dlc/Support/LLVM.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/TargetParser/Triple.h"

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace dlc {

struct Host {
  /// Lets the functions that a module defines use all of this processor.
  void specialize(llvm::Module &module) const;
  /// An object file or assembly. Other functions keep to the baseline of the
  /// architecture.
  std::string emit(llvm::Module &module, llvm::CodeGenFileType type) const;
  std::unique_ptr<llvm::TargetMachine> createMachine() const;

  llvm::Triple triple;
  /// LLVM's name for it.
  std::string name;
  /// Those beyond the baseline that generated code may use. One with a minus
  /// sign is taken away from a microcontroller.
  std::vector<std::string> features;
};

} // namespace dlc

#endif // DLC_TARGET_COMMON_HOST_H
