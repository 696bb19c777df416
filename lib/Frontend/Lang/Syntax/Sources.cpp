// The texts of a program, and the errors that point into them.

#include "Sources.h"
#include "dlc/Support/InputFiles.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Path.h"

using namespace dlc;
using namespace dlc::lang;

static constexpr size_t maxErrorsShown = 20;
static constexpr size_t maxNotesShown = 10;

StringRef Sources::add(StringRef name, StringRef text, bool isBuiltIn) {
  text.consume_front("\xef\xbb\xbf");
  std::string plain;
  for (auto [position, character] : llvm::enumerate(text))
    if (!text.substr(position).starts_with("\r\n"))
      plain += character == '\r' ? '\n' : character;
  unsigned buffer = manager.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(plain, name), SMLoc());
  if (isBuiltIn)
    builtIn.insert(buffer);
  return manager.getMemoryBuffer(buffer)->getBuffer();
}

unsigned Sources::findBuffer(Place place) const {
  return manager.FindBufferContainingLoc(SMLoc::getFromPointer(place.caret));
}

bool Sources::isBuiltIn(Place place) const {
  return builtIn.contains(findBuffer(place));
}

void Sources::print(Place place, llvm::SourceMgr::DiagKind kind,
                    const Twine &message) const {
  if (!place.caret)
    return llvm::SMDiagnostic(manager.getMemoryBuffer(1)->getBufferIdentifier(),
                              kind, message.str())
        .print(nullptr, llvm::errs());
  manager.PrintMessage(SMLoc::getFromPointer(place.caret), kind, message,
                       SMRange(SMLoc::getFromPointer(place.extent.begin()),
                               SMLoc::getFromPointer(place.extent.end())));
}

void Sources::error(Place place, const Twine &message, ArrayRef<Note> notes) {
  ++errorCount;
  if (place.caret && !reported.insert(place.caret).second)
    return;
  if (reported.size() == maxErrorsShown + 1)
    print({}, llvm::SourceMgr::DK_Note, "further errors are not shown");
  if (reported.size() > maxErrorsShown)
    return;
  print(place, llvm::SourceMgr::DK_Error, message);
  for (const Note &note : notes.take_front(maxNotesShown))
    print(note.place, llvm::SourceMgr::DK_Note, note.message);
}

std::string Sources::resolve(Place place, StringRef path) const {
  llvm::SmallString<128> resolved;
  if (llvm::sys::path::is_relative(path))
    resolved = llvm::sys::path::parent_path(
        manager.getMemoryBuffer(findBuffer(place))->getBufferIdentifier());
  else
    noteFixedPath();
  llvm::sys::path::append(resolved, path);
  return resolved.str().str();
}

mlir::NameLoc Sources::locate(Place place, MLIRContext *context) const {
  unsigned buffer = findBuffer(place);
  auto [line, column] =
      manager.getLineAndColumn(SMLoc::getFromPointer(place.caret), buffer);
  StringRef file = llvm::sys::path::filename(
      manager.getMemoryBuffer(buffer)->getBufferIdentifier());
  return mlir::NameLoc::get(
      mlir::StringAttr::get(context, file + ":" + Twine(line)),
      mlir::FileLineColLoc::get(context, file, line, column));
}

std::string lang::suggest(StringRef name, ArrayRef<StringRef> candidates) {
  // One slip in three letters, or two letters in each other's place.
  unsigned limit = name.size() < 3 ? 0 : (name.size() + 2) / 3;
  std::optional<std::pair<unsigned, StringRef>> best;
  for (StringRef candidate : candidates) {
    unsigned distance =
        name.edit_distance_insensitive(candidate, true, limit + 2);
    if (distance == 2 && std::ranges::is_permutation(name, candidate))
      distance = 1;
    if (distance <= limit && candidate != name && !candidate.starts_with('_') &&
        (!best || std::pair(distance, candidate) < *best))
      best = {distance, candidate};
  }
  return best ? ("; did you mean '" + best->second + "'?").str() : "";
}
