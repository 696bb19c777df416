// Gives arbitrary text to the language's lexer and parser.

#include "Syntax/Parser.h"

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  dlc::lang::Sources sources;
  dlc::lang::parse(sources.add("fuzz.dl", {data, size}), sources);
  return 0;
}
