// One step of a grouped dot, in the instructions that a processor has for it.

#include "DotInstructions.h"
#include "dlc/Target/Common/DotStep.h"
#include "dlc/Target/Common/FormulaEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace dlc;
using namespace dlc::kernel;
using mlir::ImplicitLocOpBuilder;
using mlir::VectorType;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

static int64_t countBits(Value vector) {
  auto type = cast<VectorType>(vector.getType());
  return type.getNumElements() * type.getElementTypeBitWidth();
}

static Value viewAs(ImplicitLocOpBuilder &b, Value vector, Type element) {
  int64_t lanes = countBits(vector) / element.getIntOrFloatBitWidth();
  return b.createOrFold<LLVM::BitcastOp>(VectorType::get(lanes, element),
                                         vector);
}

static Value call(ImplicitLocOpBuilder &b, const Twine &name, Type result,
                  ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(
             b, result, b.getStringAttr("llvm." + name), operands)
      .getResult(0);
}

/// The element at `position` in each lane, extended to the lane's width. The
/// pass that follows shares these among the products of a tile.
static Value extract(ImplicitLocOpBuilder &b, Value lanes, Type element,
                     int64_t position) {
  Type lane = mlir::getElementTypeOrSelf(lanes);
  auto splat = [&](int64_t number) {
    return broadcastLike(b, arith::ConstantIntOp::create(b, lane, number),
                         lanes.getType());
  };
  int64_t bits = element.getIntOrFloatBitWidth(),
          spare = lane.getIntOrFloatBitWidth() - bits;
  Value top = arith::ShLIOp::create(b, lanes, splat(spare - position * bits));
  if (element.isBF16())
    return viewAs(b, arith::AndIOp::create(b, top, splat(-65536)),
                  b.getF32Type());
  if (element.isUnsignedInteger())
    return arith::ShRUIOp::create(b, top, splat(spare));
  return arith::ShRSIOp::create(b, top, splat(spare));
}

Value cpu::emitGroupedStep(ImplicitLocOpBuilder &b, DotOp dot, Value lhs,
                           Value rhs, Value accumulator) {
  StringRef name = getTarget(dot).findDot(dot).getName();
  Type lhsType = getElementType(dot.getLhs()),
       rhsType = getElementType(dot.getRhs()), type = accumulator.getType();
  std::string bits = std::to_string(countBits(lhs));

  if (name == "fma") {
    for (int64_t i : llvm::seq(dot.getExtents().back().getConstantTerm()))
      accumulator = emitMultiplyAdd(b, extract(b, lhs, lhsType, i),
                                    extract(b, rhs, rhsType, i), accumulator);
    return accumulator;
  }
  // `pmaddubsw` would take the bytes as they are, but saturates.
  if (name == "pmaddwd") {
    StringRef intrinsic = bits == "512"   ? "x86.avx512.pmaddw.d.512"
                          : bits == "256" ? "x86.avx2.pmadd.wd"
                                          : "x86.sse2.pmadd.wd";
    for (int64_t i : {0, 1})
      accumulator = arith::AddIOp::create(
          b, accumulator,
          call(b, intrinsic, type,
               {extract(b, viewAs(b, lhs, b.getI16Type()), lhsType, i),
                extract(b, viewAs(b, rhs, b.getI16Type()), rhsType, i)}));
    return accumulator;
  }
  std::string intrinsic = name == "vpdpbusd" ? "x86.avx512.vpdpbusd." + bits
                          : name == "vdpbf16ps"
                              ? "x86.avx512bf16.dpbf16ps." + bits
                              : "aarch64.neon." + name.str();
  return call(b, intrinsic, type,
              {accumulator, viewAs(b, lhs, rhsType), viewAs(b, rhs, rhsType)});
}
