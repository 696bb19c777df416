// Packages a compiled program as a library and its C header.

#ifndef DLC_DRIVER_LIBRARY_H
#define DLC_DRIVER_LIBRARY_H

#include "dlc/Driver/CompiledProgram.h"
#include "dlc/Target/Common/Platform.h"

#include "llvm/Support/Error.h"

namespace dlc {

/// Stands for a diagnostic, where an `llvm::Error` is wanted.
struct AlreadyReported : llvm::ErrorInfo<AlreadyReported, llvm::ECError> {
  static inline char ID;
};

/// Makes the files that define what ProgramABI.h asks of a program: objects for
/// Linux, and bitcode for any other platform.
using GenerateObjects =
    llvm::function_ref<llvm::Expected<std::vector<std::string>>()>;

/// Writes `outputPath`, a library for the program's platform, and beside it its
/// interface and, for any parameters, `name`.safetensors. The weights are
/// written while `generate` runs. After a failure, an earlier file at
/// `outputPath` is untouched.
llvm::Error writeLibrary(CompiledProgram program, GenerateObjects generate,
                         llvm::StringRef name, llvm::StringRef outputPath);

/// Writes a safetensors file, or leaves an earlier one untouched.
llvm::Error writeWeightFile(llvm::ArrayRef<Parameter> weights,
                            llvm::StringRef path);

/// The prefix of a library's C symbols: `requested` if it is valid, or, if that
/// is empty, an identifier made from `outputPath`.
llvm::Expected<std::string> chooseLibraryName(llvm::StringRef requested,
                                              llvm::StringRef outputPath);

/// Finds, before any time goes into compiling, the faults of `outputPath` for
/// which `writeLibrary` would refuse it.
llvm::Error checkLibraryPath(llvm::StringRef name, llvm::StringRef outputPath,
                             Platform platform);

/// Serialises all that Manifest.fbs says of a program.
llvm::Expected<std::vector<uint8_t>>
buildManifest(const CompiledProgram &program, llvm::StringRef name);

} // namespace dlc

#endif // DLC_DRIVER_LIBRARY_H
