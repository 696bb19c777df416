// Turns a compiled program into files, and moves them into place once whole.

#include "ObjectFormat.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::packaging;

static const ObjectFormat &getObjectFormat(Platform platform) {
  switch (platform) {
  case Platform::Linux:
    return linuxFormat;
  case Platform::Windows:
    return windowsFormat;
  case Platform::Wasm:
    return wasmFormat;
  case Platform::MacOS:
  case Platform::IOS:
  case Platform::Android:
    return mobileFormat;
  case Platform::None:
    return bareFormat;
  }
}

Expected<std::string> Job::write(const Twine &file,
                                 function_ref<void(raw_ostream &)> fill) {
  return workspace.write(file.str(), [&](raw_ostream &os) {
    fill(os);
    return Error::success();
  });
}

Error Job::deliver(Expected<std::string> file) {
  return deliverBeside(std::move(file), sys::path::filename(outputPath));
}

Error Job::deliverBeside(Expected<std::string> file, const Twine &fileName) {
  std::string path = getPathBeside(outputPath, fileName);
  if (file.errorIsA<AlreadyReported>())
    return file.takeError();
  if (!file)
    return createFileError(path, file.takeError());
  moves.emplace_back(*file, path);
  return Error::success();
}

Error Job::writeBeside(const Twine &fileName,
                       function_ref<void(raw_ostream &)> fill) {
  return deliverBeside(write("beside" + Twine(moves.size()), fill), fileName);
}

Error Job::writeHeader() {
  return writeBeside(name + ".h", [&](raw_ostream &os) {
    writeBanner(manifest, os);
    writeUnderName(getApiHeader(), name, os);
  });
}

std::string packaging::getPathBeside(StringRef outputPath,
                                     const Twine &fileName) {
  SmallString<128> path = sys::path::parent_path(outputPath);
  sys::path::append(path, fileName);
  return path.str().str();
}

Error dlc::writeLibrary(CompiledProgram program, GenerateObjects generate,
                        StringRef name, StringRef outputPath) {
  Platform platform = getPlatform(program.hosts.front().triple);
  if (Error error = checkLibraryPath(name, outputPath, platform))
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

  Job job{program, generate, *manifest, name, outputPath};
  if (Error error = job.workspace.openBeside(outputPath))
    return createFileError(outputPath, std::move(error));
  if (Error error = getObjectFormat(platform).write(job))
    return error;
  if (!weights.isCurrent)
    if (Error error = job.writeBeside(
            sys::path::filename(weights.path), [&](raw_ostream &os) {
              writeParameters(program.parameters, os,
                              sys::path::stem(outputPath));
            }))
      return error;
  for (const auto &[file, path] : reverse(job.moves))
    if (Error error = job.workspace.commit(file, path))
      return error;
  return Error::success();
}

static Error refuse(StringRef path, const Twine &cause) {
  return createFileError(path, createStringError(cause));
}

static Error checkIsOurs(const std::string &path) {
  if (!sys::fs::exists(path))
    return Error::success();
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return createFileError(path, file.getError());
  if (StringRef text = (*file)->getBuffer();
      text.empty() || text.starts_with(headerBanner))
    return Error::success();
  return refuse(path, Twine("dlc did not write this ") +
                          (path.ends_with(".h") ? "header" : "file") +
                          ", and will not replace it; choose another --name");
}

Error dlc::checkLibraryPath(StringRef name, StringRef outputPath,
                            Platform platform) {
  const ObjectFormat &format = getObjectFormat(platform);
  auto isUsed = [](StringRef extension) { return !extension.empty(); };
  ArrayRef extensions = ArrayRef(format.extensions).take_while(isUsed);
  if (!is_contained(extensions, sys::path::extension(outputPath)))
    return refuse(outputPath, "the output's name must end in " +
                                  join(extensions.drop_back(), ", ") +
                                  (extensions.size() > 1 ? " or " : "") +
                                  extensions.back() + " for --platform " +
                                  getName(platform));
  if (sys::fs::is_directory(outputPath))
    return refuse(outputPath, "the output is a folder");
  StringRef folder = sys::path::parent_path(outputPath);
  if (!folder.empty() && !sys::fs::is_directory(folder))
    return refuse(outputPath, "the output's folder does not exist");
  for (StringRef extension : ArrayRef(format.companions).take_while(isUsed))
    if (Error error = checkIsOurs(getPathBeside(outputPath, name + extension)))
      return error;
  return Error::success();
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
