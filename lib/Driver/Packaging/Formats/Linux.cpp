// ELF for Linux. Its objects are compiled on all cores, and its weights
// streamed.

#include "ObjectFormat.h"
#include "dlc/Runtime/HugePages.h"

#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/MemoryBuffer.h"

#include <future>

using namespace llvm;
using namespace dlc;
using namespace dlc::packaging;

namespace {
/// Each of the steps returns the path of a file in `workspace`.
struct LinuxBuilder {
  Expected<std::string> buildShared();
  Expected<std::string> buildStatic(bool isArchive);

  Expected<std::string> writeWeights(ArrayRef<WeightChunk> weights) {
    return job.write("weights.o", [&](raw_ostream &os) {
      writeWeightsObject(weights, getWeightsSymbol(job.name), machine, os);
    });
  }
  /// All but the weights, for which `meanwhile` runs beside `generate`.
  Expected<std::string> buildCode(function_ref<Error()> meanwhile);

  Job &job;
  Workspace &workspace = job.workspace;
  const CompiledProgram &program = job.program;
  uint16_t machine =
      job.getTriple().isAArch64() ? ELF::EM_AARCH64 : ELF::EM_X86_64;
};
} // namespace

Expected<std::string> LinuxBuilder::buildCode(function_ref<Error()> meanwhile) {
  std::future<Error> other = std::async(std::launch::async, meanwhile);
  Expected<std::vector<std::string>> objects = job.generate();
  if (Error error = joinErrors(objects.takeError(), other.get()))
    return error;
  raw_string_ostream os(objects->emplace_back());
  writeManifestObject(job.manifest, machine, os);
  std::vector<std::string> paths;
  for (const std::string &object : *objects)
    if (Error error = job.write("unit" + Twine(paths.size()) + ".o",
                                [&](raw_ostream &os) { os << object; })
                          .moveInto(paths.emplace_back()))
      return error;
  return addRuntime(workspace, paths, getRuntime(program), job.name);
}

Expected<std::string> LinuxBuilder::buildStatic(bool isArchive) {
  std::string weights;
  auto code = buildCode(
      [&] { return writeWeights(program.weights).moveInto(weights); });
  if (!code)
    return code.takeError();
  return isArchive ? linkArchive(workspace, {*code, weights}, job.getTriple())
                   : linkObject(workspace, {*code, weights});
}

/// lld builds its output in memory, so it does not see the weights. They are
/// written first, behind a gap that the linked library then fills.
Expected<std::string> LinuxBuilder::buildShared() {
  std::string path;
  uint64_t start = 0, alignment = getWeightsAlignment(program.weights, machine);
  auto placeWeights = [&](uint64_t gap) {
    start = alignTo(gap, alignment);
    auto fill = [&](raw_ostream &os) {
      // The system's cache keeps a file in the pieces in which it was written.
      os.SetBufferSize(hugePageBytes);
      writeWeightsAt(start, program.weights, os);
    };
    return job.write("whole.so", fill).moveInto(path);
  };
  // Code seldom outgrows a huge page. With small pages there are few weights.
  auto code = buildCode([&] {
    return alignment == hugePageBytes ? placeWeights(1) : Error::success();
  });
  if (!code)
    return code.takeError();
  auto placeholder = writeWeights({});
  if (!placeholder)
    return placeholder.takeError();
  auto linked = linkSharedLibrary(workspace, {*code, *placeholder},
                                  getRuntime(program), machine, alignment);
  if (!linked)
    return linked.takeError();
  auto library = WritableMemoryBuffer::getFile(*linked);
  if (!library)
    return errorCodeToError(library.getError());

  MutableArrayRef<char> bytes = (*library)->getBuffer();
  if (bytes.size() > start)
    if (Error error = placeWeights(bytes.size()))
      return error;
  pointAtWeights(bytes, start, program.weights);
  if (Error error = overwriteStart(path, bytes))
    return error;
  return path;
}

static Error write(Job &job) {
  LinuxBuilder builder{job};
  if (Error error = job.deliver(
          job.outputPath.ends_with(".so")
              ? builder.buildShared()
              : builder.buildStatic(job.outputPath.ends_with(".a"))))
    return error;
  return job.writeHeader();
}

const ObjectFormat packaging::linuxFormat = {
    {".so", ".a", ".o"}, {".h"}, write};
