// What scheduling and code generation need to know of a processor.

#ifndef DLC_TARGET_CPU_PROCESSOR_H
#define DLC_TARGET_CPU_PROCESSOR_H

#include "dlc/Support/LLVM.h"

#include <memory>
#include <string>
#include <vector>

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace dlc::cpu {

struct Processor {
  /// Takes LLVM's name for a processor, or "native". Reports any other.
  static FailureOr<Processor> lookup(StringRef name, Location loc);

  /// The same for names between commas, the most capable first.
  static FailureOr<std::vector<Processor>> lookupAll(StringRef names,
                                                     Location loc);

  bool has(StringRef feature) const {
    return llvm::is_contained(features, feature);
  }

  /// A machine for the architecture's baseline, which the runtime must keep to.
  std::unique_ptr<llvm::TargetMachine> createTargetMachine() const;
  /// Lets the functions that a module defines use all of this processor.
  void specialize(llvm::Module &module) const;

  std::string name;
  bool isArm = false;
  /// Those beyond the baseline that generated code may use.
  std::vector<std::string> features;
  int64_t vectorBytes;
  int64_t vectorRegisters;
  /// Of one core's second-level cache.
  int64_t cacheBytes;
  /// What `lookup` finds it by.
  std::string request;
};

inline constexpr int64_t cacheLineBytes = 64;

} // namespace dlc::cpu

#endif // DLC_TARGET_CPU_PROCESSOR_H
