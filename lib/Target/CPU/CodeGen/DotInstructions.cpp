// One step of a grouped dot, in the instructions that a processor has for it.

#include "DotInstructions.h"
#include "dlc/Target/Common/DotStep.h"
#include "dlc/Target/Common/FormulaEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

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

static Value shuffle(ImplicitLocOpBuilder &b, Value first, Value second,
                     int64_t lanes, function_ref<int64_t(int64_t)> getSource) {
  return mlir::vector::ShuffleOp::create(
      b, first, second, llvm::map_to_vector(llvm::seq(lanes), getSource));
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

/// Arm's instructions can repeat a lane themselves, but LLVM would rather spend
/// a vector unit on loading it to all.
static Value keepInOneLane(ImplicitLocOpBuilder &b, Value vector) {
  auto splat = vector.getDefiningOp<mlir::vector::BroadcastOp>();
  if (!splat)
    return vector;
  mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfter(splat);
  Type floats = splat.getType().clone(b.getF32Type());
  Value first = mlir::vector::InsertOp::create(
      b, LLVM::BitcastOp::create(b, b.getF32Type(), splat.getSource()),
      LLVM::PoisonOp::create(b, floats), 0);
  first = viewAs(b, call(b, "arithmetic.fence", floats, first), b.getI32Type());
  return shuffle(b, first, first, 4, [](int64_t) { return 0; });
}

Value cpu::emitGroupedStep(ImplicitLocOpBuilder &b, DotOp dot, Value lhs,
                           Value rhs, Value accumulator) {
  if (mlir::getElementTypeOrSelf(lhs).isInteger(64)) {
    int64_t lanes = countBits(lhs) / 64;
    for (int64_t half : {0, 1}) {
      auto take = [&](Value groups) {
        Value words = viewAs(b, groups, b.getI32Type());
        return shuffle(b, words, words, lanes,
                       [&](int64_t i) { return 2 * i + half; });
      };
      Value left = take(lhs);
      accumulator = emitGroupedStep(b, dot, left, take(rhs), accumulator);
    }
    return accumulator;
  }
  StringRef name = getTarget(dot).findDot(dot).getName();
  Type lhsType = getElementType(dot.getLhs()),
       rhsType = getElementType(dot.getRhs()), type = accumulator.getType();
  std::string bits = std::to_string(countBits(lhs));

  if (name == "fma") {
    for (int64_t i : llvm::seq(4 / getByteWidth(lhsType)))
      accumulator = emitMultiplyAdd(b, extract(b, lhs, lhsType, i),
                                    extract(b, rhs, rhsType, i), accumulator);
    return accumulator;
  }
  // x86 takes the unsigned operand first.
  if (rhsType.isUnsignedInteger() && name != "sdot") {
    std::swap(lhs, rhs);
    std::swap(lhsType, rhsType);
  }
  if (name == "pmaddwd") {
    StringRef intrinsic = getTarget(dot).has("simd128") ? "wasm.dot"
                          : bits == "512" ? "x86.avx512.pmaddw.d.512"
                          : bits == "256" ? "x86.avx2.pmadd.wd"
                                          : "x86.sse2.pmadd.wd";
    if (lhsType.isInteger(16)) {
      lhs = viewAs(b, lhs, lhsType);
      rhs = arith::ExtSIOp::create(b, lhs.getType(), viewAs(b, rhs, rhsType));
      return arith::AddIOp::create(b, accumulator,
                                   call(b, intrinsic, type, {lhs, rhs}));
    }
    // `pmaddubsw` takes bytes as they are, but saturates unless they are small.
    if (dot.getFieldBits() < 8 && getTarget(dot).has("ssse3")) {
      StringRef narrow = bits == "512"   ? "x86.avx512.pmaddubs.w.512"
                         : bits == "256" ? "x86.avx2.pmadd.ub.sw"
                                         : "x86.ssse3.pmadd.ub.sw.128";
      Type pairs = viewAs(b, lhs, b.getI16Type()).getType();
      Value ones =
          broadcastLike(b, arith::ConstantIntOp::create(b, 1, 16), pairs);
      return arith::AddIOp::create(b, accumulator,
                                   call(b, intrinsic, type,
                                        {call(b, narrow, pairs,
                                              {viewAs(b, lhs, b.getI8Type()),
                                               viewAs(b, rhs, b.getI8Type())}),
                                         ones}));
    }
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
  Type element = rhsType.isInteger() ? b.getI8Type() : rhsType;
  if (StringRef(intrinsic).starts_with("aarch64"))
    std::tie(lhs, rhs) = std::pair(rhs, keepInOneLane(b, lhs));
  return call(b, intrinsic, type,
              {accumulator, viewAs(b, lhs, element), viewAs(b, rhs, element)});
}

/// Left to itself, LLVM would reorder these, and then move and spill registers.
/// The plain FMA fills the time that the adds take.
Value cpu::emitPairedStep(ImplicitLocOpBuilder &builder, ValueRange a,
                          ValueRange b, Value accumulator) {
  constexpr llvm::StringLiteral code = "vaddps $4, $8, $1\n"
                                       "vaddps $5, $7, $2\n"
                                       "vfmadd231ps $6, $9, $0\n"
                                       "vfmadd231ps $1, $2, $0";
  Values operands = {accumulator, a[0], a[1], a[2], b[0], b[1], b[2]};
  auto results = LLVM::InlineAsmOp::create(
      builder,
      LLVM::LLVMStructType::getLiteral(
          builder.getContext(), SmallVector<Type>(3, accumulator.getType())),
      operands, code, "=v,=&v,=&v,0,v,v,v,v,v,v", /*has_side_effects=*/true,
      /*is_align_stack=*/false, LLVM::TailCallKind::None,
      /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr);
  return LLVM::ExtractValueOp::create(builder, results.getRes(), 0);
}

Value cpu::extractFields(ImplicitLocOpBuilder &b, Value bytes, int64_t bits,
                         int64_t field) {
  auto splat = [&](int64_t number) {
    return broadcastLike(b, arith::ConstantIntOp::create(b, number, 32),
                         bytes.getType());
  };
  return bits == 8
             ? bytes
             : arith::AndIOp::create(
                   b,
                   b.createOrFold<arith::ShRUIOp>(bytes, splat(bits * field)),
                   splat(0x01010101 * ((int64_t{1} << bits) - 1)));
}

void cpu::emitMatrixStep(ImplicitLocOpBuilder &b, DotOp dot, Value upperLhs,
                         Value lowerLhs, Value rhs, Value &left, Value &right) {
  StringRef name = getTarget(dot).findDot(dot).getMatrix();
  Type element = getElementType(dot.getRhs());
  Value rows =
      shuffle(b, upperLhs, lowerLhs, 2, [](int64_t i) { return 4 * i; });
  for (auto [half, block] : llvm::enumerate(std::array{&left, &right})) {
    Value columns =
        shuffle(b, rhs, rhs, 2, [&](int64_t i) { return 2 * half + i; });
    *block =
        call(b, "aarch64.neon." + name, block->getType(),
             {*block, viewAs(b, rows, element), viewAs(b, columns, element)});
  }
}

void cpu::separateRows(ImplicitLocOpBuilder &b, Value &left, Value &right) {
  auto take = [&](int64_t row) {
    return shuffle(b, left, right, 4,
                   [&](int64_t i) { return i / 2 * 4 + 2 * row + i % 2; });
  };
  std::tie(left, right) = std::pair{take(0), take(1)};
}
