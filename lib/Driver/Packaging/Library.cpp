// Turns a compiled program into files, and moves them into place once whole.

#include "Packaging.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::packaging;

static Error emitObject(Module &code, TargetMachine &machine,
                        raw_pwrite_stream &os) {
  legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, os, nullptr,
                                  CodeGenFileType::ObjectFile))
    return createStringError("the target cannot write object files");
  passes.run(code);
  return Error::success();
}

/// Builds the library in `workspace`, and returns its path.
static Expected<std::string> buildLibrary(Workspace &workspace,
                                          CompiledProgram &program,
                                          TargetMachine &machine,
                                          ArrayRef<uint8_t> manifest,
                                          StringRef name, StringRef extension) {
  program.code->setTargetTriple(machine.getTargetTriple());
  program.code->setDataLayout(machine.createDataLayout());
  prepareForRuntime(*program.code, manifest, name);
  uint16_t elfMachine =
      machine.getTargetTriple().isAArch64() ? ELF::EM_AARCH64 : ELF::EM_X86_64;
  auto code = workspace.write("program.o", [&](raw_pwrite_stream &os) {
    return emitObject(*program.code, machine, os);
  });
  if (code)
    code = addRuntime(workspace, *code, getRuntimeObject(program), name);
  if (!code)
    return code.takeError();

  // lld builds its output in memory, so a shared library, the usual output,
  // gets its weights after linking.
  bool isShared = extension == ".so";
  auto weights = workspace.write("weights.o", [&](raw_ostream &os) {
    writeWeightsObject(isShared ? ArrayRef<WeightChunk>()
                                : ArrayRef(program.weights),
                       getWeightsSymbol(name), elfMachine, os);
    return Error::success();
  });
  if (!weights)
    return weights.takeError();
  if (!isShared)
    return extension == ".a" ? linkArchive(workspace, {*code, *weights})
                             : linkObject(workspace, {*code, *weights});

  auto linked = linkSharedLibrary(workspace, {*code, *weights},
                                  getRuntimeObject(program), elfMachine);
  if (!linked)
    return linked.takeError();
  auto bytes = MemoryBuffer::getFile(*linked);
  if (!bytes)
    return errorCodeToError(bytes.getError());
  return workspace.write("whole.so", [&](raw_ostream &os) {
    writeWithWeights((*bytes)->getBuffer(), program.weights, os);
    return Error::success();
  });
}

std::string packaging::getPathBeside(StringRef outputPath,
                                     const Twine &fileName) {
  SmallString<128> path = sys::path::parent_path(outputPath);
  sys::path::append(path, fileName);
  return path.str().str();
}

Error dlc::writeLibrary(CompiledProgram program, TargetMachine &machine,
                        StringRef name, StringRef outputPath) {
  if (!machine.isPositionIndependent())
    return createStringError("libraries need position-independent code");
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
  auto stage = [&](Expected<std::string> file, StringRef path) -> Error {
    if (!file)
      return createFileError(path, file.takeError());
    moves.emplace_back(*file, path);
    return Error::success();
  };
  auto stageText = [&](StringRef path, function_ref<void(raw_ostream &)> fill) {
    return stage(workspace.write("beside" + std::to_string(moves.size()),
                                 [&](raw_ostream &os) {
                                   fill(os);
                                   return Error::success();
                                 }),
                 path);
  };
  if (Error error = workspace.openBeside(outputPath))
    return createFileError(outputPath, std::move(error));
  if (Error error = stage(buildLibrary(workspace, program, machine, *manifest,
                                       name, sys::path::extension(outputPath)),
                          outputPath))
    return error;
  if (Error error =
          stageText(getPathBeside(outputPath, name + ".h"),
                    [&](raw_ostream &os) { writeHeader(*manifest, os); }))
    return error;
  if (!weights.isCurrent)
    if (Error error = stageText(weights.path, [&](raw_ostream &os) {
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
