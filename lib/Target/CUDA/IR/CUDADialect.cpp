// Registers the cuda dialect, knows its GPUs, and verifies its schedules.

#include "dlc/Target/CUDA/IR/CUDAAttrs.h"
#include "dlc/Target/Common/Backend.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::cuda;
using namespace dlc::kernel;

#include "dlc/Target/CUDA/IR/CUDADialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dlc/Target/CUDA/IR/CUDAAttrs.cpp.inc"

void CUDADialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dlc/Target/CUDA/IR/CUDAAttrs.cpp.inc"
      >();
}

FailureOr<TargetAttr> TargetAttr::lookup(StringRef name, Location loc) {
  constexpr int64_t gpus[][3] = {{80, 70, 108}, {86, 71, 82},  {87, 74, 16},
                                 {89, 78, 128}, {90, 78, 132}, {100, 86, 148},
                                 {120, 87, 170}};
  SmallVector<std::string> names;
  for (auto [capability, ptx, multiprocessors] : gpus)
    if (name == names.emplace_back("sm_" + std::to_string(capability)))
      return get(loc.getContext(), capability, ptx, multiprocessors,
                 /*sharedBytes=*/99 << 10);
  return mlir::emitError(loc, "unknown GPU '")
         << name << "': use one of " << llvm::join(names, ", ")
         << "; each also runs on later cards";
}

TargetAttr cuda::getTarget(Operation *op) {
  auto target = findTarget<TargetAttr>(op);
  return target ? target : *TargetAttr::lookup("sm_80", op->getLoc());
}

LogicalResult LoopsAttr::verifyOn(Operation *op) const {
  if (!llvm::isPowerOf2_64(getThreads()))
    return op->emitOpError("needs a team whose size is a power of two");
  return verifyTile(cast<Nest>(op), getTile());
}

LogicalResult MatmulAttr::verifyOn(Operation *op) const {
  auto nest = dyn_cast<ForOp>(op);
  if (!nest || !nest.getContraction() || !isa<FuncOp>(op->getParentOp()) ||
      (*nest.getOps<Nest>().begin()).getIndices().size() != 1)
    return op->emitOpError("is no outermost contraction with one K loop");
  // That of one `mma`.
  constexpr int64_t leastSide = 16;
  if (std::min({getM(), getN(), getK(), getWarpsM(), getWarpsN(), getGroupM(),
                getStages() - 1}) < 1 ||
      getM() % (leastSide * getWarpsM()) != 0 ||
      getN() % (leastSide * getWarpsN()) != 0)
    return op->emitOpError("needs whole tiles for its warps, and two stages");
  return success();
}
