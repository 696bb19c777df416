// Reads a file, all that it imports, and the standard library.

#include "Program.h"
#include "Architectures.h"
#include "Syntax/Parser.h"
#include "dlc/Support/Embed.h"
#include "dlc/Support/InputFiles.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::lang;

DLC_EMBED(dlcCore, DLC_LIBRARY_FOLDER "/core.dl")
DLC_EMBED(dlcFunctional, DLC_LIBRARY_FOLDER "/functional.dl")
DLC_EMBED(dlcNN, DLC_LIBRARY_FOLDER "/nn.dl")

static constexpr int maxNesting = 256;

static std::string getRealPath(StringRef path) {
  llvm::SmallString<128> real;
  return llvm::sys::fs::real_path(path, real) ? path.str() : real.str().str();
}

Program::Program(StringRef path) {
  StringRef text;
  if (llvm::sys::fs::is_directory(path)) {
    folder = path.rtrim('/');
    llvm::Expected<Architecture> found = findArchitecture(folder);
    text = found ? sources.add(folder + "/" + found->file.str(), found->text)
                 : sources.add(path, "");
    if (!found)
      sources.error({}, llvm::toString(found.takeError()));
  } else {
    auto file = openInputFile(path);
    text = sources.add(path, file ? (*file)->getBuffer() : "");
    if (!file)
      sources.error({}, "cannot read the file: " + file.getError().message());
  }
  for (StringRef part : {sources.add("<core.dl>", dlcCore(), true),
                         sources.add("<functional.dl>", dlcFunctional(), true)})
    llvm::move(parse(part, sources).statements,
               std::back_inserter(prelude.statements));
  main = addFile(getRealPath(path), text);
}

const File *Program::addFile(const std::string &key, StringRef text) {
  llvm::SaveAndRestore deeper(nesting, nesting + 1);
  File &file = known[key] = parse(text, sources);
  for (Import &import : select<Import>(file.statements))
    import.file = readImport(import.source);
  return files.emplace_back(&file);
}

const File *Program::readImport(const Expression &source) {
  if (source.token == "nn")
    return known.contains("nn")
               ? &known["nn"]
               : addFile("nn", sources.add("<nn.dl>", dlcNN(), true));
  if (Architecture shared = getDecoderModule(); !folder.empty())
    return addFile("decoder",
                   sources.add(folder + "/" + shared.file.str(), shared.text));

  std::string path = sources.resolve(
      source, source.is(Expression::Kind::Name)
                  ? source.token.str() + ".dl"
                  : source.token.drop_front().drop_back().str());
  // Even if it is known, since a link that leads to it may change.
  auto file = openInputFile(path);
  if (auto found = known.find(getRealPath(path)); found != known.end()) {
    if (!llvm::is_contained(files, &found->second))
      sources.error(source, "'" + path + "' imports this file in turn");
    return &found->second;
  }
  if (!file)
    sources.error(source, "cannot read '" + path +
                              "': " + file.getError().message() +
                              suggest(source.token, {"nn"}));
  else if (nesting == maxNesting)
    sources.error(source, "imports are nested more than " + Twine(maxNesting) +
                              " deep");
  else
    return addFile(getRealPath(path), sources.add(path, (*file)->getBuffer()));
  return nullptr;
}
