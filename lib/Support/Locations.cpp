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
  std::vector<std::string> names = getNodeNames(loc);
  return names.empty() ? message.str()
                       : ("node '" + names.front() + "': " + message).str();
}
