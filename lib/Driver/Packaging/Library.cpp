// Turns a compiled program into files, and moves them into place once whole.

#include "Packaging.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"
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

static std::string getPathBeside(StringRef outputPath, const Twine &fileName) {
  SmallString<128> path = sys::path::parent_path(outputPath);
  sys::path::append(path, fileName);
  return path.str().str();
}

static Error moveFile(StringRef from, StringRef to) {
  if (std::error_code error = sys::fs::rename(from, to))
    return createFileError(to, error);
  return Error::success();
}

Error dlc::writeLibrary(CompiledProgram program, TargetMachine &machine,
                        StringRef name, StringRef outputPath) {
  if (!machine.isPositionIndependent())
    return createStringError("libraries need position-independent code");
  if (Error error =
          checkLibraryPath(name, outputPath, !program.parameters.empty()))
    return error;
  auto manifest = buildManifest(program, name);
  if (!manifest)
    return manifest.takeError();

  auto workspace = Workspace::create(outputPath);
  if (!workspace)
    return createFileError(outputPath, workspace.takeError());
  auto library = buildLibrary(*workspace, program, machine, *manifest, name,
                              sys::path::extension(outputPath));
  if (!library)
    return createFileError(outputPath, library.takeError());
  auto header = workspace->write("header.h", [&](raw_ostream &os) {
    writeHeader(*manifest, os);
    return Error::success();
  });
  if (!header)
    return createFileError(outputPath, header.takeError());

  if (!program.parameters.empty()) {
    auto weights = workspace->write("parameters", [&](raw_ostream &os) {
      writeParameters(program.parameters, os);
      return Error::success();
    });
    if (!weights)
      return createFileError(outputPath, weights.takeError());
    if (Error error = moveFile(
            *weights, getPathBeside(outputPath, name + ".safetensors")))
      return error;
  }
  if (Error error = moveFile(*header, getPathBeside(outputPath, name + ".h")))
    return error;
  return moveFile(*library, outputPath);
}

/// Refuses to replace a file that someone else wrote.
static Error checkIsOurs(const std::string &path, const char *kind,
                         function_ref<bool(StringRef)> isOurs) {
  if (!sys::fs::exists(path))
    return Error::success();
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false,
                                    /*RequiresNullTerminator=*/false);
  if (!file)
    return createFileError(path, file.getError());
  if (StringRef text = (*file)->getBuffer(); text.empty() || isOurs(text))
    return Error::success();
  return createFileError(
      path, createStringError("dlc did not write this %s, and will not replace "
                              "it; choose another --name",
                              kind));
}

Error dlc::checkLibraryPath(StringRef name, StringRef outputPath,
                            bool hasParameters) {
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

  if (hasParameters)
    if (Error error =
            checkIsOurs(getPathBeside(outputPath, name + ".safetensors"),
                        "file of weights", isParameterFileOfOurs))
      return error;
  return checkIsOurs(
      getPathBeside(outputPath, name + ".h"), "header",
      [](StringRef text) { return text.starts_with(headerBanner); });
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

//===----------------------------------------------------------------------===//
// Workspace
//===----------------------------------------------------------------------===//

Expected<Workspace> Workspace::create(StringRef outputPath) {
  SmallString<128> prefix = sys::path::parent_path(outputPath), folder;
  sys::path::append(prefix, ".dlc");
  std::error_code error = sys::fs::make_absolute(prefix);
  if (!error)
    error = sys::fs::createUniqueDirectory(prefix, folder);
  if (error)
    return errorCodeToError(error);
  return Workspace(folder.str().str());
}

Workspace::~Workspace() {
  if (folder.empty())
    return;
  std::ignore = sys::fs::remove_directories(folder);
  for (const std::string &file : files)
    sys::DontRemoveFileOnSignal(file);
}

std::string Workspace::add(StringRef fileName) {
  files.push_back((folder + "/" + fileName).str());
  sys::RemoveFileOnSignal(files.back());
  return files.back();
}

Expected<std::string>
Workspace::write(StringRef fileName,
                 function_ref<Error(raw_pwrite_stream &)> fill) {
  std::string path = add(fileName);
  std::error_code opening;
  raw_fd_ostream os(path, opening);
  if (opening)
    return errorCodeToError(opening);
  Error error = fill(os);
  os.close();
  error = joinErrors(std::move(error), errorCodeToError(os.error()));
  os.clear_error();
  if (error)
    return error;
  return path;
}
