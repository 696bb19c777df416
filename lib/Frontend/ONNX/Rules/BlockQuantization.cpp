// Import rules for weights of a few bits, with a scale for each block of them.

#include "Quantization.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

static Value addBias(const Expr &x, Value bias) { return bias ? x + bias : x; }

/// The weights are [N, blocks, bytes]. They are transposed while still packed.
static Value importMatMulNBits(GraphBuilder &b, Node &node) {
  int64_t bits = node.getInt("bits", 4);
  int64_t block = node.getInt("block_size");
  int64_t depth = node.getInt("K");
  int64_t columns = node.getInt("N");
  if (!llvm::is_contained({2, 4, 8}, bits) || block < 8 || block % 8 != 0 ||
      depth < 1 || columns < 1 || !llvm::isInt<32>(block | depth | columns))
    refuse("'bits' must be 2, 4 or 8, 'block_size' a multiple of 8, and 'K' "
           "and 'N' positive");
  int64_t blocks = llvm::divideCeil(depth, block);
  Type type = getElementType(node.getInput());
  auto asRows = [&](Value x, int64_t count) {
    return b.transpose(b.reshape(x, {columns, count}), {1, 0});
  };
  auto unpack = [&](Value bytes, int64_t count) {
    Value rows = asRows(bytes, llvm::divideCeil(count, 8 / bits));
    return Expr(b, unpackBits(b, rows, 0, bits)).slice(0, 0, count).to(type);
  };
  auto perElement = [&](Value rows) {
    if (Value groups = node.getValue("g_idx"))
      return b.gather(rows, b.sliceAxis(flatten(b, groups), 0, 0, depth), 0);
    return alignParameter(b, rows, {depth, columns}, 0, block);
  };

  Value zeros = node.getValue("zero_points");
  if (!zeros)
    zeros = b.scalar(type, 1 << (bits - 1));
  else
    zeros = perElement(getElementType(zeros).isFloat() ? asRows(zeros, blocks)
                                                       : unpack(zeros, blocks));
  Expr weights =
      (unpack(node.getInput(1), blocks * block).slice(0, 0, depth) - zeros) *
      perElement(asRows(node.getValue("scales"), blocks));
  if (node.getInt("accuracy_level", 0) == 4)
    b.precision = mlir::TypeAttr::get(b.getI8Type());
  return addBias({b, b.matmul(node.getInput(), weights)},
                 node.getValue("bias"));
}

/// What the 16 codes of bitsandbytes stand for, in its types FP4 and NF4.
static constexpr double bnb4Values[2][16] = {
    {0, 1. / 192, 2. / 3, 1, 1. / 3, 1. / 2, 1. / 6, 1. / 4, -0., -1. / 192,
     -2. / 3, -1, -1. / 3, -1. / 2, -1. / 6, -1. / 4},
    {-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343,
     -0.09105004, 0, 0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983,
     0.562617, 0.72295684, 1}};

/// The weights are [N, K], flattened, with the first of each pair in the high
/// bits. Blocks run on from one row into the next.
static Value importMatMulBnb4(GraphBuilder &b, Node &node) {
  int64_t block = node.getInt("block_size"), kind = node.getInt("quant_type");
  int64_t depth = node.getInt("K"), columns = node.getInt("N");
  if ((kind != 0 && kind != 1) || block < 16 || !llvm::isPowerOf2_64(block) ||
      depth < 1 || columns < 1 || !llvm::isInt<32>(block | depth | columns))
    refuse(
        "'quant_type' must be 0 or 1, 'block_size' a power of 2 from 16, and "
        "'K' and 'N' positive");
  Expr bytes = flatten(b, node.getInput(1)),
       scales = flatten(b, node.getInput(2));
  int64_t count = depth * columns;
  b.require(Relation::Eq, getShape(bytes)[0], (count + 1) / 2,
            "'B' must have a byte for every two weights");
  auto asRows = [&](Value x, int64_t length) {
    return Expr(b, b.transpose(b.reshape(x, {columns, length}), {1, 0}));
  };
  // Whole rows are transposed while still packed.
  bool hasWholeRows = depth % block == 0;
  bytes = hasWholeRows ? asRows(bytes, depth / 2) : bytes;
  scales = hasWholeRows ? asRows(scales, depth / block) : scales;
  Shape shape = hasWholeRows ? Shape{depth, columns} : Shape{count};
  Expr swapped = bytes.apply(Fn::Shl, 4) | bytes.apply(Fn::Shr, 4);
  Value codes = b.sliceAxis(unpackBits(b, swapped, 0, 4), 0, 0, shape[0]);
  Expr table =
      makeConstant(b, getElementType(scales), bnb4Values[kind], Dim(16), "B");
  Value weights = Expr(b, b.gather(table, codes, 0)) *
                  alignParameter(b, scales, shape, 0, block);
  if (!hasWholeRows)
    weights = asRows(weights, depth);
  return b.matmul(node.getInput(), node.getInt("transB", 1) != 0
                                       ? weights
                                       : b.transpose(weights, {1, 0}));
}

/// Gathers before it decodes, unless blocks run along the gathered axis. Bytes
/// hold several codes along the last axis.
static Value importGatherBlockQuantized(GraphBuilder &b, Node &node) {
  Value codes = node.getInputOfRank(1), indices = node.getInput(1),
        scales = b.widen(node.getInput(2)), zeros = node.getInput(3);
  int64_t rank = getRank(codes), block = node.getInt("block_size", 128),
          bits = node.getInt("bits", 4);
  int64_t gathered = normalizeAxis(node.getInt("gather_axis", 0), rank),
          blocked = normalizeAxis(node.getInt("quantize_axis", 1), rank);
  bool isPacked = getElementType(codes).isUnsignedInteger(8);
  if (block < 1 || !llvm::isInt<32>(block) ||
      !llvm::is_contained({2, 4, 8}, bits) || getRank(scales) != rank ||
      (zeros && getRank(zeros) != rank))
    refuse(
        "'bits' must be 2, 4 or 8, 'block_size' positive, and the scales and "
        "zero points of the data's rank");
  if (isPacked && (gathered != 0 || blocked != rank - 1 || rank == 1))
    refuse("bytes must be gathered along the first axis, in blocks along the "
           "last");

  bool gathersFirst = gathered != blocked;
  if (gathersFirst) {
    for (Value *tensor : {&codes, &scales, &zeros})
      if (*tensor)
        *tensor = b.gather(*tensor, indices, gathered);
    blocked += blocked > gathered ? getRank(indices) - 1 : 0;
  }
  if (isPacked) {
    codes = unpackBits(b, codes, blocked, bits);
    zeros = zeros ? b.sliceAxis(unpackBits(b, zeros, blocked, bits), blocked, 0,
                                getShape(scales)[blocked])
                  : b.scalar(b.getI32Type(), 1 << (bits - 1));
  }
  auto align = [&](Value parameter) {
    return alignParameter(b, parameter ? b.widen(parameter) : parameter,
                          getShape(codes), blocked, block);
  };
  Value numbers =
      subtractZero(b, codes, align(zeros)).to(getElementType(scales)) *
      align(scales);
  return b.convert(gathersFirst ? numbers
                                : b.gather(numbers, indices, gathered),
                   getElementType(node.getInput(2)));
}

ArrayRef<Rule> onnx_import::getBlockQuantizationRules() {
  static constexpr Rule rules[] = {
      {"com.microsoft.GatherBlockQuantized", importGatherBlockQuantized,
       Rule::AsStored},
      {"com.microsoft.MatMulBnb4", importMatMulBnb4},
      {"com.microsoft.MatMulNBits", importMatMulNBits},
  };
  return rules;
}
