// Multiplies block-quantised weights by activations that are rounded to match.
//
//   for [row, column]
//     sum over blocks of K:
//       (dot(row's codes, weights' codes) - zero * sum(row's codes))
//           * row's scale * weights' scale
//
// The weights' codes stay packed. A lane of a vector reads four bytes of one
// column. Their lowest fields are four steps of K, their next the next four.

#include "DecodingMatmul.h"
#include "dlc/Dialect/Program/Analysis/FoldEvaluator.h"
#include "dlc/Target/CPU/Passes.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/IR/Matchers.h"

using namespace dlc;
using namespace dlc::kernel;
using cpu::BlockQuantizer;
using cpu::DecodingMatmul;
using mlir::ImplicitLocOpBuilder;
using program::Launch;
namespace arith = mlir::arith;

/// The steps of K that a lane of a dot instruction takes.
static constexpr int64_t group = 4;
/// A register tile has two accumulators for each result, so it is narrow.
static constexpr int64_t panelWidth = 32;
/// How many bytes of rows stay in cache while all panels pass.
static constexpr int64_t blockBytes = 1 << 18;

namespace {
/// `(code - zero) * scale`, with one zero and scale for each block of K.
struct Weight {
  static std::optional<Weight> match(const DecodingMatmul &matmul);

  Value code, zero, scale;
  /// How many codes a byte can hold.
  int64_t fields = 1;
  int64_t block = 32;
};
} // namespace

/// The scalar operations that compute a value, in order.
static llvm::SetVector<Operation *> getSlice(Value value) {
  llvm::SetVector<Operation *> slice;
  mlir::BackwardSliceOptions options;
  options.inclusive = options.omitBlockArguments = true;
  (void)mlir::getBackwardSlice(value, &slice, options);
  return slice;
}

static Value cloneAt(ImplicitLocOpBuilder &b, Value value,
                     const IndexMap &indices, mlir::IRMapping copies = {}) {
  for (Operation *op : getSlice(value))
    substituteIndices(b.clone(*op, copies), indices);
  return copies.lookup(value);
}

static bool isSameInBlocks(Value value, const Loop &k, int64_t block) {
  bool isSame = true;
  for (Operation *op : getSlice(value))
    forEachFormula(op, [&](const Dim &formula) {
      Loop step{getFreshIndex(op), block};
      isSame &= !substituteIndices(formula,
                                   {{k.id, k.index() * block + step.index()}},
                                   getRanges(step))
                     .usesIndex(step.id);
    });
  return isSame && mod(k.extent, block) == 0;
}

std::optional<Weight> Weight::match(const DecodingMatmul &matmul) {
  using mlir::m_Op, mlir::matchers::m_Any;
  Weight found;
  if (!matchPattern(
          matmul.weight,
          m_Op<arith::MulFOp>(
              m_Op<arith::SubFOp>(m_Op<arith::SIToFPOp>(m_Any(&found.code)),
                                  m_Any(&found.zero)),
              m_Any(&found.scale))))
    return std::nullopt;
  llvm::APInt mask;
  if (matchPattern(found.code,
                   m_Op<arith::AndIOp>(m_Any(), mlir::m_ConstantInt(&mask))) &&
      (mask == 3 || mask == 15))
    found.fields = 8 / mask.popcount();
  else if (auto byte = found.code.getDefiningOp<arith::ExtUIOp>();
           !byte || !byte.getIn().getType().isInteger(8))
    return std::nullopt;
  for (; found.block >= group * found.fields; found.block /= 2)
    if (isSameInBlocks(found.zero, matmul.k, found.block) &&
        isSameInBlocks(found.scale, matmul.k, found.block))
      return found;
  return std::nullopt;
}

static Type getByte(mlir::Builder &b) {
  return b.getIntegerType(8, /*isSigned=*/false);
}

/// Where the byte of a column is, for each `group * fields` steps of K.
static Dim locateCodes(const DecodingMatmul &matmul, const Weight &weight,
                       const Dim &word, const Dim &byte) {
  Dim n = matmul.n.index(),
      words = floorDiv(matmul.k.extent, group * weight.fields);
  return ((floorDiv(n, panelWidth) * words + word) * panelWidth +
          mod(n, panelWidth)) *
             group +
         byte;
}

static Value packCodes(DecodingMatmul &matmul, const Weight &weight,
                       mlir::SymbolTable &symbols) {
  ImplicitLocOpBuilder b(matmul.nest.getLoc(), matmul.launch.op);
  const Loop &k = matmul.k, &n = matmul.n;
  Value packed =
      program::AllocOp::create(b, BufferType::get(getByte(b)),
                               ceilDiv(n.extent, panelWidth) * panelWidth *
                                   floorDiv(k.extent, weight.fields),
                               {});
  Launch launch = Launch::create(b, b.getLoc(), symbols, "pack");
  unsigned fresh = getFreshIndex(matmul.nest);
  Loop word{fresh, floorDiv(k.extent, group * weight.fields)},
      byte{fresh + 1, group};
  launch.enterLoops(b, {word, byte, n});
  mlir::IRMapping buffers = launch.mapArgumentsOf(matmul.launch);
  Value bits = arith::ConstantIntOp::create(b, 0, 32);
  for (int64_t field : llvm::seq(weight.fields)) {
    Dim step = (word.index() * weight.fields + field) * group + byte.index();
    Value code = cloneAt(b, weight.code, {{k.id, step}}, buffers);
    Value shift =
        arith::ConstantIntOp::create(b, field * 8 / weight.fields, 32);
    bits = b.createOrFold<arith::OrIOp>(
        b.createOrFold<arith::ShLIOp>(code, shift), bits);
  }
  launch.dropUnusedArguments();
  StoreOp::create(b, b.createOrFold<arith::TruncIOp>(b.getI8Type(), bits),
                  launch.getArgument(packed),
                  locateCodes(matmul, weight, word.index(), byte.index()));
  return launch.foldIfKnown(symbols);
}

const BlockQuantizer::Rows &
BlockQuantizer::quantize(const DecodingMatmul &matmul, int64_t size,
                         double factor, mlir::SymbolTable &symbols) {
  Launch user = matmul.launch;
  LoadOp lhs = matmul.lhs;
  Loop m = getLoops(matmul.nest).front();
  Loop row{0, m.extent}, block{1, floorDiv(matmul.k.extent, size)},
      step{2, size};
  Rows rows{
      user.getBuffer(lhs.getBuffer()),
      substituteIndices(lhs.getOffset(),
                        {{m.id, row.index()},
                         {matmul.k.id, block.index() * size + step.index()}}),
      getExtents({row, block, step}), factor};
  // Within a block, what has been read is not rewritten before its last reader.
  if (std::tie(rows.source, rows.offset, rows.extents, rows.factor) ==
          std::tie(last.source, last.offset, last.extents, last.factor) &&
      last.codes.getParentBlock() == user.op->getBlock())
    return last;

  ImplicitLocOpBuilder b(user.op.getLoc(), user.op);
  Type f32 = b.getF32Type();
  auto allocate = [&](Type type, const Dim &count) -> Value {
    return program::AllocOp::create(b, BufferType::get(type),
                                    row.extent * count, {});
  };
  rows.codes = allocate(b.getI8Type(), matmul.k.extent);
  rows.scales = allocate(f32, block.extent);
  rows.sums = allocate(f32, block.extent);
  Launch launch = Launch::create(b, b.getLoc(), symbols, "quantize");
  launch.enterLoops(b, {row, block});

  auto constant = [&](double value) -> Value {
    return arith::ConstantOp::create(b, b.getFloatAttr(f32, value));
  };
  auto reduce = [&](Combiner combiner, Type type,
                    function_ref<Value(Value)> getTerm) {
    auto op = ReduceOp::create(b, type, combiner, step);
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(op.getBody());
    YieldOp::create(
        b, getTerm(LoadOp::create(
               b, Access{launch.getArgument(rows.source), rows.offset})));
    return op.getResult();
  };
  // Magnitudes are ordered as their bits are, with NaN last.
  Value largest = arith::BitcastOp::create(
      b, f32, reduce(Combiner::UMax, b.getI32Type(), [&](Value x) -> Value {
        return arith::BitcastOp::create(b, b.getI32Type(),
                                        mlir::math::AbsFOp::create(b, x));
      }));
  // The scale of a block with NaN or infinity is such too, and so are its
  // results.
  Value scale = arith::MaximumFOp::create(
      b, arith::MulFOp::create(b, largest, constant(1. / 127)),
      constant(std::numeric_limits<float>::min()));
  Value inverse = arith::DivFOp::create(b, constant(1), scale);
  Dim place = row.index() * block.extent + block.index();
  Value sum = reduce(Combiner::Sum, f32, [&](Value x) {
    x = mlir::math::RoundEvenOp::create(b,
                                        arith::MulFOp::create(b, x, inverse));
    x = arith::SelectOp::create(
        b, arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, x, x), x,
        constant(0));
    StoreOp::create(
        b,
        arith::TruncIOp::create(b, b.getI8Type(),
                                arith::FPToSIOp::create(b, b.getI32Type(), x)),
        launch.getArgument(rows.codes), place * size + step.index());
    return x;
  });
  StoreOp::create(b, scale, launch.getArgument(rows.scales), place);
  StoreOp::create(b, arith::MulFOp::create(b, sum, constant(factor)),
                  launch.getArgument(rows.sums), place);
  return last = rows;
}

bool BlockQuantizer::rewrite(DecodingMatmul matmul,
                             mlir::SymbolTable &symbols) {
  auto &[nest, sum, lhs, decoded, k, n] = static_cast<DecodingSum &>(matmul);
  Launch launch = matmul.launch;
  ImplicitLocOpBuilder b(sum.getLoc(), sum);
  TargetAttr target = getTarget(nest);
  auto loads = llvm::to_vector(llvm::drop_begin(sum.getOps<LoadOp>()));
  std::optional<Weight> weight = Weight::match(matmul);
  if (!sum.getPrecision().value_or(sum.getType()).isInteger(8) || !weight ||
      !provablyLessEqual(panelWidth / 2, n.extent) ||
      target.findDot(b.getI8Type(), weight->fields == 1 ? getByte(b) : Type(),
                     b.getI32Type())
              .getGroup() != group ||
      !llvm::all_of(loads, [&](LoadOp load) {
        return !load.getShift() &&
               program::isKnown(launch.getBuffer(load.getBuffer()));
      }))
    return false;

  Value codes = packCodes(matmul, *weight, symbols);
  for (LoadOp load : loads)
    if (!getSlice(weight->code).contains(load))
      matmul.pack(load, panelWidth, symbols);
  weight = Weight::match(matmul);
  llvm::APFloat zero(1.F);
  bool hasOneZero = matchPattern(weight->zero, mlir::m_ConstantFloat(&zero));
  const Rows &rows =
      quantize(matmul, weight->block, zero.convertToDouble(), symbols);

  unsigned fresh = getFreshIndex(nest);
  Loop block{fresh, floorDiv(k.extent, weight->block)},
      word{fresh + 1, weight->block / group / weight->fields},
      field{fresh + 2, weight->fields}, byte{fresh + 3, group};
  Dim place = getLoops(nest).front().index() * block.extent + block.index();
  auto total = ReduceOp::create(b, sum.getType(), Combiner::Sum, block);
  b.setInsertionPointToStart(total.getBody());
  Access left{launch.getArgument(rows.codes),
              place * weight->block +
                  linearize(getIndices({word, field, byte}),
                            getExtents({word, field, byte}))};
  Access right{launch.getArgument(codes),
               locateCodes(matmul, *weight,
                           block.index() * word.extent + word.index(),
                           byte.index())};
  auto dot = DotOp::create(b, b.getI32Type(), left, right, {word, field, byte});
  dot.setGrouped(true);
  dot.setBitFields(true);
  dot.setStreamed(true);

  auto multiply = [&](Value x, Value y) {
    return arith::MulFOp::create(b, x, y);
  };
  auto read = [&](Value buffer) -> Value {
    return LoadOp::create(b, Access{launch.getArgument(buffer), place});
  };
  IndexMap first = {{k.id, block.index() * weight->block}};
  Value products = arith::SIToFPOp::create(b, sum.getType(), dot),
        shift = read(rows.sums);
  if (!hasOneZero)
    shift = multiply(shift, cloneAt(b, weight->zero, first));
  products = arith::SubFOp::create(b, products, shift);
  Value scale = read(rows.scales);
  products = multiply(products, scale);
  YieldOp::create(b, multiply(products, cloneAt(b, weight->scale, first)));
  sum->replaceAllUsesWith(total);
  sum.erase();
  launch.dropUnusedArguments();

  auto [panels, indices] = matmul.cutIntoPanels(
      llvm::alignTo(blockBytes / k.extent.getConstantTerm() + 1, 12),
      panelWidth);
  substituteIndices(panels, indices);
  return true;
}
