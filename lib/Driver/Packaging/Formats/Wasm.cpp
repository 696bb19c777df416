// A WebAssembly module, and the JavaScript module that loads it.

#include "WholeProgram.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::packaging;

/// The most that JavaScript's engines take.
static constexpr uint64_t maxModuleBytes = uint64_t{1} << 30;

/// A URL, which also keeps any name from ending a string.
static std::string escape(StringRef fileName) {
  std::string url;
  for (char c : fileName)
    url += isAlnum(c) || StringRef("._-").contains(c)
               ? std::string(1, c)
               : "%" + toHex(StringRef(&c, 1));
  return url;
}

static Expected<std::string> linkModule(Job &job, WholeProgram &program) {
  Expected<std::string> object = program.writeObject();
  if (!object)
    return object;
  std::string module = job.workspace.add("library.wasm");
  // With the stack first, overflowing it traps.
  if (Error error =
          runLinker({"wasm-ld", "--threads=1", "--no-entry", "--stack-first",
                     "-z", "stack-size=262144", "--strip-all",
                     "--compress-relocations", "-o", module, *object}))
    return error;
  return module;
}

static Error write(Job &job) {
  WholeProgram program(job);
  if (Error error = program.link(maxModuleBytes - (16 << 20)))
    return error;
  StringRef script = getJavaScript();
  program.exportAPI([&](Function &function, StringRef name) {
    bool isCalled = script.contains(("api." + name + "(").str());
    if (isCalled)
      function.addFnAttr("wasm-export-name", name);
    return isCalled;
  });
  // Indices have 64 bits, and addresses only 32.
  program.optimize("globaldce,function(instcombine<no-verify-fixpoint>,early-"
                   "cse,loop-mssa(licm))");
  if (Error error = job.deliver(linkModule(job, program)))
    return error;

  auto [before, after] = script.split("model.wasm");
  if (Error error = job.writeBeside(job.name + ".mjs", [&](raw_ostream &os) {
        writeBanner(job.manifest, os);
        os << before << escape(sys::path::filename(job.outputPath)) << after;
      }))
    return error;
  return job.writeBeside(job.name + ".d.mts", [&](raw_ostream &os) {
    writeBanner(job.manifest, os);
    os << getTypeScript();
  });
}

const ObjectFormat packaging::wasmFormat = {
    {".wasm"}, {".mjs", ".d.mts"}, write};
