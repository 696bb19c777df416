// The files of the runtime that the compiler carries inside it.

#include "Packaging.h"
#include "dlc/Support/Embed.h"

DLC_EMBED(dlcRuntimeForCPU, DLC_RUNTIME_FOLDER "/RuntimeCPU.o")
DLC_EMBED(dlcRuntimeForCUDA, DLC_RUNTIME_FOLDER "/RuntimeCUDA.o")
DLC_EMBED(dlcRuntimeForArm, DLC_RUNTIME_FOLDER "/RuntimeArm.o")
DLC_EMBED(dlcApiHeader, DLC_API_HEADER)

llvm::StringRef
dlc::packaging::getRuntimeObject(const CompiledProgram &program) {
  return program.gpu                                ? dlcRuntimeForCUDA()
         : program.hosts.front().triple.isAArch64() ? dlcRuntimeForArm()
                                                    : dlcRuntimeForCPU();
}

llvm::StringRef dlc::packaging::getApiHeader() { return dlcApiHeader(); }
