// Turns a compiled program into files, and moves them into place once whole.

#include "Packaging.h"
#include "dlc/Runtime/HugePages.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <future>

using namespace llvm;
using namespace dlc;
using namespace dlc::packaging;

namespace {
/// Each of the steps returns the path of a file in `workspace`.
struct LibraryBuilder {
  Expected<std::string> buildShared();
  Expected<std::string> buildStatic(bool isArchive);

  Expected<std::string> write(const Twine &file,
                              function_ref<void(raw_ostream &)> fill) {
    return workspace.write(file.str(), [&](raw_ostream &os) {
      fill(os);
      return Error::success();
    });
  }
  Expected<std::string> writeWeights(ArrayRef<WeightChunk> weights) {
    return write("weights.o", [&](raw_ostream &os) {
      writeWeightsObject(weights, getWeightsSymbol(name), machine, os);
    });
  }
  /// All but the weights, for which `meanwhile` runs beside `generate`.
  Expected<std::string> buildCode(function_ref<Error()> meanwhile);

  Workspace &workspace;
  const CompiledProgram &program;
  GenerateObjects generate;
  ArrayRef<uint8_t> manifest;
  StringRef name;
  uint16_t machine = program.hosts.front().triple.isAArch64() ? ELF::EM_AARCH64
                                                              : ELF::EM_X86_64;
};
} // namespace

Expected<std::string>
LibraryBuilder::buildCode(function_ref<Error()> meanwhile) {
  std::future<Error> other = std::async(std::launch::async, meanwhile);
  Expected<std::vector<std::string>> objects = generate();
  if (Error error = joinErrors(objects.takeError(), other.get()))
    return error;
  raw_string_ostream os(objects->emplace_back());
  writeManifestObject(manifest, machine, os);
  std::vector<std::string> paths;
  for (const std::string &object : *objects)
    if (Error error =
            write("unit" + Twine(paths.size()) + ".o", [&](raw_ostream &os) {
              os << object;
            }).moveInto(paths.emplace_back()))
      return error;
  return addRuntime(workspace, paths, getRuntimeObject(program), name);
}

Expected<std::string> LibraryBuilder::buildStatic(bool isArchive) {
  std::string weights;
  auto code = buildCode(
      [&] { return writeWeights(program.weights).moveInto(weights); });
  if (!code)
    return code.takeError();
  return isArchive ? linkArchive(workspace, {*code, weights})
                   : linkObject(workspace, {*code, weights});
}

/// lld builds its output in memory, so it does not see the weights. They are
/// written first, behind a gap that the linked library then fills.
Expected<std::string> LibraryBuilder::buildShared() {
  std::string path;
  uint64_t start = 0, alignment = getWeightsAlignment(program.weights, machine);
  auto placeWeights = [&](uint64_t gap) {
    start = alignTo(gap, alignment);
    auto fill = [&](raw_ostream &os) {
      // The system's cache keeps a file in the pieces in which it was written.
      os.SetBufferSize(hugePageBytes);
      writeWeightsAt(start, program.weights, os);
    };
    return write("whole.so", fill).moveInto(path);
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
  auto linked =
      linkSharedLibrary(workspace, {*code, *placeholder},
                        getRuntimeObject(program), machine, alignment);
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

std::string packaging::getPathBeside(StringRef outputPath,
                                     const Twine &fileName) {
  SmallString<128> path = sys::path::parent_path(outputPath);
  sys::path::append(path, fileName);
  return path.str().str();
}

Error dlc::writeLibrary(CompiledProgram program, GenerateObjects generate,
                        StringRef name, StringRef outputPath) {
  if (Error error = checkLibraryPath(name, outputPath))
    return error;
  DefaultWeights weights{"", /*isCurrent=*/true};
  if (!program.parameters.empty()) {
    if (Error error = chooseDefaultWeights(program.parameters, name, outputPath)
                          .moveInto(weights))
      return error;
    program.metadata["weights_file"] = sys::path::filename(weights.path);
  }
  auto manifest = buildManifest(program, name);
  if (!manifest)
    return manifest.takeError();

  // No file moves into place until all are whole.
  Workspace workspace;
  SmallVector<std::pair<std::string, std::string>> moves;
  auto queue = [&](Expected<std::string> file, StringRef path) -> Error {
    if (file.errorIsA<AlreadyReported>())
      return file.takeError();
    if (!file)
      return createFileError(path, file.takeError());
    moves.emplace_back(*file, path);
    return Error::success();
  };
  LibraryBuilder builder{workspace, program, generate, *manifest, name};
  auto queueText = [&](StringRef path, function_ref<void(raw_ostream &)> fill) {
    return queue(builder.write("beside" + Twine(moves.size()), fill), path);
  };
  if (Error error = workspace.openBeside(outputPath))
    return createFileError(outputPath, std::move(error));
  if (Error error = queue(outputPath.ends_with(".so")
                              ? builder.buildShared()
                              : builder.buildStatic(outputPath.ends_with(".a")),
                          outputPath))
    return error;
  if (Error error =
          queueText(getPathBeside(outputPath, name + ".h"),
                    [&](raw_ostream &os) { writeHeader(*manifest, os); }))
    return error;
  if (!weights.isCurrent)
    if (Error error = queueText(weights.path, [&](raw_ostream &os) {
          writeParameters(program.parameters, os, sys::path::stem(outputPath));
        }))
      return error;
  for (const auto &[file, path] : reverse(moves))
    if (Error error = workspace.commit(file, path))
      return error;
  return Error::success();
}

Error dlc::checkLibraryPath(StringRef name, StringRef outputPath) {
  auto refuse = [](StringRef path, const char *cause) {
    return createFileError(path, createStringError(cause));
  };
  if (!is_contained({".so", ".a", ".o"}, sys::path::extension(outputPath)))
    return refuse(outputPath, "the output's name must end in .so, .a or .o");
  if (sys::fs::is_directory(outputPath))
    return refuse(outputPath, "the output is a folder");
  StringRef folder = sys::path::parent_path(outputPath);
  if (!folder.empty() && !sys::fs::is_directory(folder))
    return refuse(outputPath, "the output's folder does not exist");

  std::string header = getPathBeside(outputPath, name + ".h");
  if (!sys::fs::exists(header))
    return Error::success();
  auto file = MemoryBuffer::getFile(header);
  if (!file)
    return createFileError(header, file.getError());
  if (StringRef text = (*file)->getBuffer();
      text.empty() || text.starts_with(headerBanner))
    return Error::success();
  return refuse(header, "dlc did not write this header, and will not replace "
                        "it; choose another --name");
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

static bool isIdentifierCharacter(char c) { return isAlnum(c) || c == '_'; }

/// C reserves names that start with an underscore, and the runtime has "dlc".
static bool isValidName(StringRef name) {
  return !name.empty() && isAlpha(name.front()) &&
         all_of(name, isIdentifierCharacter) && name.split('_').first != "dlc";
}

Expected<std::string> dlc::chooseLibraryName(StringRef requested,
                                             StringRef outputPath) {
  if (isValidName(requested))
    return requested.str();
  if (!requested.empty())
    return createStringError(
        "--name '" + requested +
        "' must be a C identifier that starts with a letter, and not 'dlc' or "
        "'dlc_...'");
  std::string name = sys::path::stem(outputPath).str();
  std::ranges::replace_if(name, std::not_fn(isIdentifierCharacter), '_');
  return isValidName(name) ? name : "model_" + name;
}
