// Carries a file inside the compiler.

#ifndef DLC_SUPPORT_EMBED_H
#define DLC_SUPPORT_EMBED_H

#include "llvm/ADT/StringRef.h"

/// Defines `llvm::StringRef symbol()`, which gives the file's bytes.
#define DLC_EMBED(symbol, path)                                                \
  asm(".pushsection .rodata\n"                                                 \
      ".balign 8\n" #symbol "Begin: .incbin \"" path "\"\n" #symbol "End:\n"   \
      ".popsection");                                                          \
  extern "C" [[gnu::visibility("hidden")]] const char symbol##Begin[],         \
      symbol##End[];                                                           \
  static llvm::StringRef symbol() {                                            \
    return {symbol##Begin, static_cast<size_t>(symbol##End - symbol##Begin)};  \
  }

#endif // DLC_SUPPORT_EMBED_H
