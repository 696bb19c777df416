// Operations carry the names of the model's nodes as their locations.

#include "dlc/Support/Locations.h"
#include "llvm/ADT/SetVector.h"

using namespace dlc;

std::vector<std::string> dlc::getNodeNames(Location loc) {
  llvm::SetVector<StringRef> names;
  loc->walk([&](Location part) {
    if (auto named = dyn_cast<mlir::NameLoc>(part))
      names.insert(named.getName());
    return mlir::WalkResult::advance();
  });
  return {names.begin(), names.end()};
}

std::string dlc::describeAt(Location loc, const Twine &message) {
  auto named = loc->findInstanceOf<mlir::NameLoc>();
  if (!named)
    return message.str();
  StringRef name = named.getName();
  auto line = dyn_cast<mlir::FileLineColLoc>(named.getChildLoc());
  return (line && line.getLine() ? name + ": " + message
                                 : "node '" + name + "': " + message)
      .str();
}
