// Writes files through a `Draft`, with LLVM's streams and errors.

#ifndef DLC_SUPPORT_OUTPUTFILES_H
#define DLC_SUPPORT_OUTPUTFILES_H

#include "dlc/Formats/Draft.h"
#include "dlc/Support/LLVM.h"
#include "llvm/Support/Error.h"

namespace dlc {

/// A folder for files that are not yet whole, or are only needed for a while.
/// It is removed with what it still holds.
class Workspace {
public:
  Workspace();
  Workspace(const Workspace &) = delete;
  ~Workspace();

  /// Beside `path`, so that a finished file can be renamed to it.
  llvm::Error openBeside(StringRef path);
  llvm::Error openTemporary();

  /// The path for a new file.
  std::string add(StringRef name);
  /// Creates a file and returns its path.
  llvm::Expected<std::string>
  write(StringRef name,
        function_ref<llvm::Error(llvm::raw_pwrite_stream &)> fill);
  /// Moves a file of this folder to `path`.
  llvm::Error commit(StringRef file, StringRef path);

  /// For a process that is about to end without unwinding.
  static void discardAll();

private:
  Draft draft;
  std::vector<std::string> files;
};

/// Replaces the first bytes of a file in a workspace.
llvm::Error overwriteStart(StringRef path, ArrayRef<char> bytes);

/// Writes one file, or leaves an earlier one untouched. "-" is standard output.
llvm::Error writeOutputFile(StringRef path,
                            function_ref<void(llvm::raw_ostream &)> fill);

} // namespace dlc

#endif // DLC_SUPPORT_OUTPUTFILES_H
