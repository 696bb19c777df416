// What a report shows of a planned program.

#ifndef DLC_TOOLS_DLC_REPORT_PLAN_H
#define DLC_TOOLS_DLC_REPORT_PLAN_H

#include "dlc/Support/LLVM.h"
#include "mlir/IR/BuiltinOps.h"

#include <set>

namespace dlc::tool {

struct Plan {
  Plan() = default;
  /// With these sizes, and typical ones for those that depend on data.
  Plan(mlir::ModuleOp module, const llvm::StringMap<int64_t> &sizes);

  struct Launch {
    std::vector<std::string> nodes;
    /// Each nest, with its loops and its schedule.
    std::vector<std::string> schedules;
    /// The launches whose results it reads.
    std::set<size_t> sources;
  };
  struct Buffer {
    int64_t offset, bytes;
    /// The first and last launch that use it.
    size_t first, last;
  };

  /// In the manifest's order.
  std::vector<Launch> launches;
  /// The arenas are stacked on each other.
  std::vector<Buffer> buffers;
};

} // namespace dlc::tool

#endif // DLC_TOOLS_DLC_REPORT_PLAN_H
