// The texts of a program, and the errors that point into them.

#ifndef DLC_LIB_FRONTEND_LANG_SYNTAX_SOURCES_H
#define DLC_LIB_FRONTEND_LANG_SYNTAX_SOURCES_H

#include "dlc/Support/LLVM.h"
#include "mlir/IR/Location.h"
#include "llvm/Support/SourceMgr.h"

namespace dlc::lang {

using llvm::SMLoc;
using llvm::SMRange;

/// Where a message points, and what it underlines.
struct Place {
  Place() = default;
  Place(StringRef token) : caret(token.begin()), extent(token) {}
  Place(StringRef token, StringRef extent)
      : caret(token.begin()), extent(extent) {}

  const char *caret = nullptr;
  StringRef extent;
};

struct Note {
  Place place;
  std::string message;
};

/// Unwinds to where work can go on, after the cause has been reported.
struct Abandoned : std::exception {};

class Sources {
public:
  /// Keeps a copy, with plain line ends and no byte-order mark.
  StringRef add(StringRef name, StringRef text, bool isBuiltIn = false);

  /// Only the first error at a place is shown, however often it is reached.
  void error(Place place, const Twine &message, ArrayRef<Note> notes = {});
  int getErrorCount() const { return errorCount; }

  bool isBuiltIn(Place place) const;
  /// `path` as seen from the file that holds `place`.
  std::string resolve(Place place, StringRef path) const;
  /// A NameLoc such as "net.dl:12", around the file, line and column.
  mlir::NameLoc locate(Place place, MLIRContext *context) const;

private:
  unsigned findBuffer(Place place) const;
  void print(Place place, llvm::SourceMgr::DiagKind kind,
             const Twine &message) const;

  llvm::SourceMgr manager;
  DenseSet<unsigned> builtIn;
  DenseSet<const char *> reported;
  int errorCount = 0;
};

/// "; did you mean 'x'?" if one of `candidates` is close to `name`.
std::string suggest(StringRef name, ArrayRef<StringRef> candidates);

/// As in "1 axis" and "2 axes".
inline std::string count(size_t number, StringRef one, StringRef several) {
  return (Twine(number) + " " + (number == 1 ? one : several)).str();
}

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_SYNTAX_SOURCES_H
