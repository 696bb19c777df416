// Registers the cuda dialect, knows its GPUs, and verifies its schedules.

#include "dlc/Target/CUDA/IR/CUDAAttrs.h"
#include "dlc/Target/Common/Backend.h"
#include "mlir/AsmParser/AsmParser.h"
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
  if (name.starts_with("#"))
    if (auto target = dyn_cast_if_present<TargetAttr>(
            mlir::parseAttribute(name, loc.getContext())))
      return target;
  auto make = [&](int64_t capability, int64_t ptx, int64_t multiprocessors,
                  bool wgmma = false) {
    return get(loc.getContext(), capability, ptx, multiprocessors,
               /*sharedBytes=*/(wgmma ? 227 : 99) << 10, wgmma, nullptr);
  };
  // Any other card runs the code for the last one before it.
  int64_t wanted = 0;
  bool isPlain = name.starts_with("sm_") &&
                 llvm::to_integer(name.drop_front(3), wanted, 10);
  TargetAttr found;
  SmallVector<std::string> names;
  for (TargetAttr target :
       {make(80, 70, 108), make(86, 71, 82), make(87, 74, 16),
        make(89, 78, 128), make(90, 78, 132), make(90, 80, 132, /*wgmma=*/true),
        make(100, 86, 148), make(120, 87, 170)})
    if (name == names.emplace_back(target.getArchitecture()) ||
        (isPlain && !target.getWgmma() && target.getCapability() <= wanted))
      found = target;
  if (found)
    return found;
  return mlir::emitError(loc, "unknown GPU '")
         << name << "': use one of " << llvm::join(names, ", ")
         << "; all but sm_90a also run on later cards";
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
  if (!getWgmma())
    return success();
  auto dot = dyn_cast<DotOp>(**nest.getOps<Nest>().begin());
  if (!dot || !isHalf(dot.getPrecision().value_or(dot.getType())) ||
      !getTarget(op).getWgmma())
    return op->emitOpError("can use wgmma only on halves, and on sm_90a");
  if (getWarpsM() % 4 != 0 || getM() != leastSide * getWarpsM() ||
      getWarpsN() != 1 || getN() > 256 || getStages() < 2 + getPrefetch())
    return op->emitOpError("needs 64 rows for each four warps, at most 256 "
                           "columns, and a stage for each running step");
  return success();
}
