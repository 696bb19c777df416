// The files of the runtime that the compiler carries inside it.

#include "Packaging.h"

#define EMBED(symbol, path)                                                    \
  asm(".pushsection .rodata\n"                                                 \
      ".balign 8\n" #symbol "Begin: .incbin \"" path "\"\n" #symbol "End:\n"   \
      ".popsection");                                                          \
  extern "C" [[gnu::visibility("hidden")]] const char symbol##Begin[],         \
      symbol##End[]

EMBED(dlcRuntimeObject, DLC_RUNTIME_OBJECT);
EMBED(dlcApiHeader, DLC_API_HEADER);

llvm::StringRef dlc::packaging::getRuntimeObject() {
  return {dlcRuntimeObjectBegin,
          static_cast<size_t>(dlcRuntimeObjectEnd - dlcRuntimeObjectBegin)};
}

llvm::StringRef dlc::packaging::getApiHeader() {
  return {dlcApiHeaderBegin,
          static_cast<size_t>(dlcApiHeaderEnd - dlcApiHeaderBegin)};
}
