// How each platform's files are made from a compiled program.

#ifndef DLC_LIB_DRIVER_PACKAGING_OBJECTFORMAT_H
#define DLC_LIB_DRIVER_PACKAGING_OBJECTFORMAT_H

#include "Packaging.h"

namespace dlc::packaging {

/// One library that is being written. No file moves into place until all are
/// whole.
struct Job {
  /// Writes a file in the workspace, and returns its path.
  llvm::Expected<std::string>
  write(const Twine &file, function_ref<void(llvm::raw_ostream &)> fill);
  /// Has a file of the workspace become the output, or go beside it.
  llvm::Error deliver(llvm::Expected<std::string> file);
  llvm::Error deliverBeside(llvm::Expected<std::string> file,
                            const Twine &fileName);
  llvm::Error writeBeside(const Twine &fileName,
                          function_ref<void(llvm::raw_ostream &)> fill);
  /// NAME.h, with the whole C API.
  llvm::Error writeHeader();

  const llvm::Triple &getTriple() const { return program.hosts.front().triple; }

  const CompiledProgram &program;
  GenerateObjects generate;
  ArrayRef<uint8_t> manifest;
  StringRef name, outputPath;
  Workspace workspace;
  /// Files of the workspace, and where they go.
  SmallVector<std::pair<std::string, std::string>> moves;
};

struct ObjectFormat {
  /// What the output's name may end in. The rest of each list is empty.
  std::array<StringRef, 5> extensions;
  /// Those of the files named after the library that dlc writes beside it.
  std::array<StringRef, 2> companions;
  llvm::Error (*write)(Job &job);
};

extern const ObjectFormat linuxFormat, windowsFormat, wasmFormat, mobileFormat,
    bareFormat;

} // namespace dlc::packaging

#endif // DLC_LIB_DRIVER_PACKAGING_OBJECTFORMAT_H
