// The files of the runtime that the compiler carries inside it.

#include "Packaging.h"
#include "dlc/Support/Embed.h"

DLC_EMBED(dlcRuntimeForCPU, DLC_RUNTIME_FOLDER "/RuntimeCPU.o")
DLC_EMBED(dlcRuntimeForCUDA, DLC_RUNTIME_FOLDER "/RuntimeCUDA.o")
DLC_EMBED(dlcRuntimeForArm, DLC_RUNTIME_FOLDER "/RuntimeArm.o")
DLC_EMBED(dlcRuntimeForArmCUDA, DLC_RUNTIME_FOLDER "/RuntimeArmCUDA.o")
DLC_EMBED(dlcStatefulRuntimeForCPU, DLC_RUNTIME_FOLDER "/RuntimeStatefulCPU.o")
DLC_EMBED(dlcStatefulRuntimeForArm, DLC_RUNTIME_FOLDER "/RuntimeStatefulArm.o")
DLC_EMBED(dlcStatefulRuntimeForCUDA,
          DLC_RUNTIME_FOLDER "/RuntimeStatefulCUDA.o")
DLC_EMBED(dlcStatefulRuntimeForArmCUDA,
          DLC_RUNTIME_FOLDER "/RuntimeStatefulArmCUDA.o")
DLC_EMBED(dlcRuntimeForWindows, DLC_RUNTIME_FOLDER "/RuntimeWindows.bc")
DLC_EMBED(dlcRuntimeForApple, DLC_RUNTIME_FOLDER "/RuntimeApple.bc")
DLC_EMBED(dlcRuntimeForAndroid, DLC_RUNTIME_FOLDER "/RuntimeAndroid.bc")
DLC_EMBED(dlcRuntimeForWasm, DLC_RUNTIME_FOLDER "/RuntimeWasm.bc")
DLC_EMBED(dlcRuntimeForCortexM, DLC_RUNTIME_FOLDER "/RuntimeCortexM.bc")
DLC_EMBED(dlcRuntimeForRISCV, DLC_RUNTIME_FOLDER "/RuntimeRISCV.bc")
DLC_EMBED(dlcApiHeader, DLC_RUNTIME_SOURCES "/include/dlc/Runtime/API.h")
DLC_EMBED(dlcBareHeader, DLC_RUNTIME_SOURCES "/include/dlc/Runtime/BareAPI.h")
DLC_EMBED(dlcJavaScript, DLC_RUNTIME_SOURCES "/wasm/model.mjs")
DLC_EMBED(dlcTypeScript, DLC_RUNTIME_SOURCES "/wasm/model.d.mts")

llvm::StringRef dlc::packaging::getRuntime(const CompiledProgram &program) {
  const llvm::Triple &triple = program.hosts.front().triple;
  bool isStateless = program.states.empty();
  switch (getPlatform(triple)) {
  case Platform::Linux:
    if (program.gpu && triple.isAArch64())
      return isStateless ? dlcRuntimeForArmCUDA()
                         : dlcStatefulRuntimeForArmCUDA();
    if (program.gpu)
      return isStateless ? dlcRuntimeForCUDA() : dlcStatefulRuntimeForCUDA();
    if (triple.isAArch64())
      return isStateless ? dlcRuntimeForArm() : dlcStatefulRuntimeForArm();
    return isStateless ? dlcRuntimeForCPU() : dlcStatefulRuntimeForCPU();
  case Platform::Windows:
    return dlcRuntimeForWindows();
  case Platform::Wasm:
    return dlcRuntimeForWasm();
  case Platform::MacOS:
  case Platform::IOS:
    return dlcRuntimeForApple();
  case Platform::Android:
    return dlcRuntimeForAndroid();
  case Platform::None:
    return triple.isRISCV() ? dlcRuntimeForRISCV() : dlcRuntimeForCortexM();
  }
}

llvm::StringRef dlc::packaging::getApiHeader() { return dlcApiHeader(); }
llvm::StringRef dlc::packaging::getBareHeader() { return dlcBareHeader(); }
llvm::StringRef dlc::packaging::getJavaScript() { return dlcJavaScript(); }
llvm::StringRef dlc::packaging::getTypeScript() { return dlcTypeScript(); }
