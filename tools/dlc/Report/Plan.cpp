// What a report shows of a planned program.

#include "Plan.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "dlc/Support/Locations.h"
#include "llvm/Support/FormatVariadic.h"

using namespace dlc;
using namespace dlc::tool;

static std::vector<std::string>
describeSchedules(kernel::FuncOp function,
                  const llvm::StringMap<int64_t> &sizes) {
  std::vector<std::string> lines;
  function.walk<mlir::WalkOrder::PreOrder>([&](kernel::Nest nest) {
    auto extents =
        llvm::map_to_vector(nest.getExtents(), [&](const Dim &extent) {
          return substituteSymbols(kernel::atFirstIteration(extent), sizes);
        });
    std::string schedule =
        nest.getScheduleAttr()
            ? llvm::formatv("{0}", nest.getScheduleAttr()).str()
            : "";
    lines.push_back((nest->getName().stripDialect() + " " + toString(extents) +
                     " " + StringRef(schedule).split('<').second.rtrim('>'))
                        .str());
  });
  return lines;
}

Plan::Plan(mlir::ModuleOp module, const llvm::StringMap<int64_t> &sizes) {
  mlir::SymbolTable symbols(module);
  DenseMap<Value, std::set<size_t>> writers, users;
  module.walk([&](program::LaunchOp op) {
    auto function = symbols.lookup<kernel::FuncOp>(op.getKernel());
    Launch launch{getNodeNames(op.getLoc()),
                  describeSchedules(function, sizes)};
    for (auto [buffer, argument] :
         llvm::zip_equal(op.getBuffers(), function.getBody()->getArguments())) {
      users[buffer].insert(launches.size());
      if (kernel::isWritten(argument))
        writers[buffer].insert(launches.size());
      else
        launch.sources.insert(writers[buffer].begin(), writers[buffer].end());
    }
    launches.push_back(launch);
  });

  int64_t top = 0;
  module.walk([&](mlir::Block *block) {
    auto segments = program::getSegments(*block);
    std::map<size_t, SmallVector<program::AllocOp>> arenas;
    for (program::AllocOp op : block->getOps<program::AllocOp>())
      arenas[segments.find(op.getSize())].push_back(op);
    for (auto &[segment, allocations] : arenas) {
      int64_t bottom = top;
      DenseMap<Value, int64_t> ends;
      for (program::AllocOp op : allocations) {
        int64_t offset = bottom;
        for (Value below : op.getAbove())
          offset = std::max(offset, ends.lookup(below));
        int64_t bytes = estimate(substituteSymbols(op.getByteSize(), sizes));
        top = std::max(top, ends[op] = offset + bytes);
        if (const std::set<size_t> &used = users[op]; !used.empty())
          buffers.push_back({offset, bytes, *used.begin(), *used.rbegin()});
      }
    }
  });
}
