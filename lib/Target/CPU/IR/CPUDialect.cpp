// Registers the cpu dialect, and verifies its attributes.

#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;

#include "dlc/Target/CPU/IR/CPUDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dlc/Target/CPU/IR/CPUAttrs.cpp.inc"

void CPUDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dlc/Target/CPU/IR/CPUAttrs.cpp.inc"
      >();
}

LogicalResult TargetAttr::verify(
    function_ref<mlir::InFlightDiagnostic()> emitError, mlir::StringAttr,
    mlir::StringAttr, mlir::ArrayAttr features, int64_t vectorBytes,
    int64_t vectorRegisters, int64_t l2Bytes, int64_t loadsPerCycle,
    int64_t memoryBandwidth, mlir::ArrayAttr dots, bool, bool, bool) {
  if (!llvm::all_of(features, llvm::IsaPred<mlir::StringAttr>) ||
      dots.empty() || !llvm::all_of(dots, llvm::IsaPred<DotAttr>))
    return emitError() << "needs names of features, and at least one #cpu.dot";
  if (!llvm::isPowerOf2_64(vectorBytes) ||
      std::min({vectorRegisters, l2Bytes, loadsPerCycle, memoryBandwidth}) < 1)
    return emitError() << "needs positive sizes, and whole vectors";
  return success();
}

static LogicalResult verifyVectors(Operation *nest, int64_t width,
                                   int64_t tile) {
  if (width == 1)
    return success();
  if (!llvm::isPowerOf2_64(width) || tile % width != 0)
    return nest->emitOpError("has a tile that is not whole vectors");
  auto stopAtVectors = [&](Operation *inner) {
    Attribute schedule = inner->getAttr("schedule");
    auto loops = dyn_cast_if_present<LoopsAttr>(schedule);
    return mlir::WalkResult(success(
        inner == nest || !(isa<IfOp, ScratchOp>(inner) ||
                           (loops ? loops.getWidth() != 1 : bool(schedule)))));
  };
  if (nest->walk(stopAtVectors).wasInterrupted())
    return nest->emitOpError("has vectors around vectors, scratch or a branch");
  return success();
}

LogicalResult LoopsAttr::verifyOn(Operation *op) const {
  auto nest = cast<Nest>(op);
  ArrayRef<int64_t> tile = getTile();
  if (failed(verifyTile(nest, tile)))
    return failure();
  if (getTasks() > (isOrdered(nest) ? 0 : std::ssize(tile)))
    return op->emitOpError("has more task loops than independent ones");
  bool isLoop = llvm::is_contained(llvm::seq(std::ssize(tile)), getVector());
  return verifyVectors(op, getWidth(), isLoop ? tile[getVector()] : 1);
}

LogicalResult MatmulAttr::verifyOn(Operation *op) const {
  auto nest = dyn_cast<ForOp>(op);
  if (!nest || !nest.getContraction() || nest.getOps<DotOp>().empty())
    return op->emitOpError("is no contraction of a kernel.dot");
  if (std::min({getMr(), getNr(), getMc(), getKc() + 1}) < 1 ||
      getMc() % getMr() != 0)
    return op->emitOpError("has a block that is not whole tiles");
  return verifyVectors(op, getWidth(), getNr());
}
