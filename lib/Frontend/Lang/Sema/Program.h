// Reads a file, all that it imports, and the standard library.

#ifndef DLC_LIB_FRONTEND_LANG_SEMA_PROGRAM_H
#define DLC_LIB_FRONTEND_LANG_SEMA_PROGRAM_H

#include "Syntax/Syntax.h"

#include <map>

namespace dlc::lang {

class Program {
public:
  /// What cannot be read or parsed is reported.
  explicit Program(StringRef path);

  Sources sources;
  const File *main = nullptr;
  /// What every file sees without an import.
  File prelude;
  /// Each after those that it imports.
  std::vector<const File *> files;

  /// If the program is a built-in architecture, the folder of its model.
  std::string folder;

private:
  const File *addFile(const std::string &key, StringRef text);
  const File *readImport(const Expression &source);

  /// By real path, or by the name of a built-in one.
  std::map<std::string, File> known;
  int nesting = 0;
};

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_SEMA_PROGRAM_H
