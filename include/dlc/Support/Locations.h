// Operations carry the names of the model's nodes as their locations.

#ifndef DLC_SUPPORT_LOCATIONS_H
#define DLC_SUPPORT_LOCATIONS_H

#include "dlc/Support/LLVM.h"

#include <string>
#include <vector>

namespace dlc {

/// The distinct nodes that a location names, in order.
std::vector<std::string> getNodeNames(Location loc);

/// As in "node 'conv1': message" or "net.dl:12: message"; or just the message
/// if nothing is named.
std::string describeAt(Location loc, const Twine &message);

} // namespace dlc

#endif // DLC_SUPPORT_LOCATIONS_H
