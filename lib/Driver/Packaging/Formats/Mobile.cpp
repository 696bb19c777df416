// Mach-O for macOS and iOS, and ELF for Android. The application's own linker
// makes and signs the rest.

#include "WholeProgram.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::packaging;

static Error write(Job &job) {
  WholeProgram program(job);
  if (Error error = program.link())
    return error;
  program.exportAPI();
  program.optimize();
  if (Error error = job.deliver(program.writeObjectOrArchive()))
    return error;
  return job.writeHeader();
}

const ObjectFormat packaging::mobileFormat = {{".a", ".o"}, {".h"}, write};
