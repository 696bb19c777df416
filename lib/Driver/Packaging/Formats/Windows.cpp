// COFF: a DLL with its import library, or an object or static library.

#include "WholeProgram.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/COFFImportFile.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::packaging;

/// Writes import libraries for the two DLLs that every Windows has. The names
/// of kernel32.dll are those in capitals.
static Error addImports(Job &job, WholeProgram &program,
                        std::vector<std::string> &arguments) {
  // Code generation adds calls of these.
  SetVector<StringRef> names(
      from_range, ArrayRef<StringRef>{"memcpy", "memmove", "memset"});
  for (Function &function : program->functions())
    if (function.isDeclaration() && !function.isIntrinsic())
      names.insert(function.getName());
  for (StringRef library : {"kernel32", "msvcrt"}) {
    std::vector<object::COFFShortExport> functions;
    for (StringRef name : names)
      if (isUpper(name.front()) == (library == "kernel32"))
        functions.emplace_back().Name = name;
    arguments.push_back(job.workspace.add((library + ".imports.lib").str()));
    if (Error error = object::writeImportLibrary(
            (library + ".dll").str(), arguments.back(), functions,
            COFF::IMAGE_FILE_MACHINE_AMD64, /*MinGW=*/false))
      return error;
  }
  return Error::success();
}

static Error linkDLL(Job &job, WholeProgram &program) {
  // The import library records the DLL's own name.
  std::string library = job.workspace.add(sys::path::filename(job.outputPath)),
              imports = job.workspace.add("exports.lib");
  std::vector<std::string> arguments = {
      "lld-link",          "/dll",          "/noentry",
      "/nodefaultlib",     "/lldignoreenv", "/machine:x64",
      "/timestamp:0",      "/threads:1",    "/out:" + library,
      "/implib:" + imports};
  if (Error error = addImports(job, program, arguments))
    return error;
  if (Error error = program.writeObject().moveInto(arguments.emplace_back()))
    return error;
  if (Error error = runLinker(arguments))
    return error;
  return joinErrors(
      job.deliver(library),
      job.deliverBeside(imports, sys::path::stem(job.outputPath) + ".lib"));
}

static Error write(Job &job) {
  WholeProgram program(job);
  if (Error error = program.link())
    return error;
  bool isDLL = job.outputPath.ends_with(".dll");
  program.exportAPI([&](Function &function, StringRef) {
    if (isDLL)
      function.setDLLStorageClass(GlobalValue::DLLExportStorageClass);
    return true;
  });
  program.optimize();
  if (Error error = isDLL ? linkDLL(job, program)
                          : job.deliver(program.writeObjectOrArchive()))
    return error;
  return job.writeHeader();
}

const ObjectFormat packaging::windowsFormat = {
    {".dll", ".lib", ".a", ".obj", ".o"}, {".h"}, write};
