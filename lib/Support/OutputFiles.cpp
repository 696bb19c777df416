// Writes files through a `Draft`, with LLVM's streams and errors.

#include "dlc/Support/OutputFiles.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

using namespace llvm;
using namespace dlc;

/// From the oldest on. Any thread may meet the fault that discards them.
static std::vector<Draft *> liveDrafts;

static Error toError(int number) {
  return errorCodeToError({number, std::generic_category()});
}

static Error
fillFile(StringRef path, function_ref<Error(raw_pwrite_stream &)> fill,
         sys::fs::CreationDisposition how = sys::fs::CD_CreateAlways) {
  std::error_code opening;
  raw_fd_ostream os(path, opening, how);
  if (opening)
    return errorCodeToError(opening);
  Error error = fill(os);
  os.close();
  error = joinErrors(std::move(error), errorCodeToError(os.error()));
  os.clear_error();
  return error;
}

Workspace::Workspace() { liveDrafts.push_back(&draft); }

Workspace::~Workspace() {
  std::erase(liveDrafts, &draft);
  for (const std::string &file : files)
    sys::DontRemoveFileOnSignal(file);
}

void Workspace::discardAll() {
  for (Draft *draft : liveDrafts)
    draft->discard();
}

Error Workspace::openBeside(StringRef path) {
  // A relative path could start with a dash, which the linker would misread.
  SmallString<128> absolute = path;
  if (std::error_code error = sys::fs::make_absolute(absolute))
    return errorCodeToError(error);
  return toError(draft.open(absolute.c_str()));
}

Error Workspace::openTemporary() {
  SmallString<128> folder;
  sys::path::system_temp_directory(/*erasedOnReboot=*/true, folder);
  if (Error error = openBeside((folder + "/").str()))
    return createFileError(folder, std::move(error));
  return Error::success();
}

std::string Workspace::add(StringRef name) {
  files.push_back((Twine(draft.getFolder()) + "/" + name).str());
  sys::RemoveFileOnSignal(files.back());
  return files.back();
}

Expected<std::string>
Workspace::write(StringRef name,
                 function_ref<Error(raw_pwrite_stream &)> fill) {
  std::string path = add(name);
  if (Error error = fillFile(path, fill))
    return error;
  return path;
}

Error Workspace::commit(StringRef file, StringRef path) {
  // What the compiler writes, it can write again.
  if (Error error = toError(draft.commit(file.str().c_str(), path.str().c_str(),
                                         /*isDurable=*/false)))
    return createFileError(path, std::move(error));
  return Error::success();
}

Error dlc::overwriteStart(StringRef path, ArrayRef<char> bytes) {
  auto fill = [&](raw_ostream &os) {
    os.write(bytes.data(), bytes.size());
    return Error::success();
  };
  return fillFile(path, fill, sys::fs::CD_OpenExisting);
}

Error dlc::writeOutputFile(StringRef path,
                           function_ref<void(raw_ostream &)> fill) {
  if (path == "-") {
    fill(outs());
    return Error::success();
  }
  auto fillStream = [&](raw_ostream &os) {
    fill(os);
    return Error::success();
  };
  auto naming = [&](Error error) {
    return error ? createFileError(path, std::move(error)) : Error::success();
  };
  // A device or a pipe has no earlier contents, and must not be replaced.
  if (bool isOther = false; !sys::fs::is_other(path, isOther) && isOther)
    return naming(fillFile(path, fillStream));

  Workspace workspace;
  if (Error error = workspace.openBeside(path))
    return naming(std::move(error));
  Expected<std::string> file = workspace.write("file", fillStream);
  return file ? workspace.commit(*file, path) : naming(file.takeError());
}
