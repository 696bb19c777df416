// The files of the runtime that the compiler carries inside it.

#include "Packaging.h"
#include "dlc/Support/Embed.h"

DLC_EMBED(dlcRuntimeForCPU, DLC_RUNTIME_FOLDER "/RuntimeCPU.o")
DLC_EMBED(dlcRuntimeForCUDA, DLC_RUNTIME_FOLDER "/RuntimeCUDA.o")
DLC_EMBED(dlcRuntimeForArm, DLC_RUNTIME_FOLDER "/RuntimeArm.o")
DLC_EMBED(dlcStatefulRuntimeForCPU, DLC_RUNTIME_FOLDER "/RuntimeStatefulCPU.o")
DLC_EMBED(dlcStatefulRuntimeForArm, DLC_RUNTIME_FOLDER "/RuntimeStatefulArm.o")
DLC_EMBED(dlcApiHeader, DLC_API_HEADER)

llvm::StringRef
dlc::packaging::getRuntimeObject(const CompiledProgram &program) {
  if (program.gpu)
    return dlcRuntimeForCUDA();
  if (program.hosts.front().triple.isAArch64())
    return program.states.empty() ? dlcRuntimeForArm()
                                  : dlcStatefulRuntimeForArm();
  return program.states.empty() ? dlcRuntimeForCPU()
                                : dlcStatefulRuntimeForCPU();
}

llvm::StringRef dlc::packaging::getApiHeader() { return dlcApiHeader(); }
