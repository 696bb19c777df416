// The import rule for DequantizePacked, which decodes GGUF's block formats.

#include "../Tensors.h"
#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

namespace {
/// Reads the fields of all blocks in turn. Each has a row for each block.
class Blocks {
public:
  Blocks(GraphBuilder &b, Value bytes) : b(b), rows(b, bytes) {}

  /// As `i32`s.
  Expr takeBytes(int64_t count) {
    return rows.slice(1, std::exchange(offset, offset + count), count)
        .to(b.getI32Type());
  }
  Expr takeSignedBytes(int64_t count) { return (takeBytes(count) ^ 128) - 128; }
  Expr takeHalf() {
    Expr low = takeBytes(1);
    return low
        .lift(b.bitcast((low + takeBytes(1) * 256).to(b.getI16Type()),
                        b.getF16Type()))
        .to(b.getF32Type());
  }
  /// Fields of `bits` bits: from each `group` of bytes the lowest of all, then
  /// the next of all, and so on.
  Expr takePlanes(int64_t count, int64_t bits, int64_t group) {
    Value groups =
        takeBytes(count).reshape({getShape(rows)[0], count / group, 1, group});
    return {b, mergeFrom(b, unpackBits(b, groups, 2, bits), 1)};
  }

  Expr toFloats(const Expr &x) const { return x.to(b.getF32Type()); }
  /// Each element `times` in a row.
  Expr repeat(Value x, int64_t times) const {
    Value column = insertAxis(b, x, 2);
    return {
        b,
        mergeFrom(
            b, b.broadcastTo(column, withSize(getShape(column), 2, times)), 1)};
  }
  Expr lookUp(ArrayRef<double> table, Value codes) const {
    return {b, b.gather(makeConstant(b, b.getF32Type(), table,
                                     Dim(std::ssize(table)), "table"),
                        codes, 0)};
  }
  Expr join(Value first, Value second) const {
    return {b, b.concat({first, second}, 1)};
  }
  /// The floats with these bits.
  Expr fromBits(Value bits) const {
    return {b, b.bitcast(bits, b.getF32Type())};
  }

private:
  GraphBuilder &b;
  Expr rows;
  int64_t offset = 0;
};

struct Format {
  llvm::StringLiteral name;
  int64_t elements, bytes;
  Expr (*decode)(Blocks &);
};
} // namespace

template <int bits, bool hasMinimum>
static Expr decodeNibbles(Blocks &in) {
  Expr scale = in.takeHalf(), minimum = hasMinimum ? in.takeHalf() : scale;
  Expr codes =
      bits == 5 ? in.takePlanes(4, 1, 1) * 16 : in.takePlanes(16, 4, 16);
  if (bits == 5)
    codes = codes + in.takePlanes(16, 4, 16);
  return hasMinimum ? scale * in.toFloats(codes) + minimum
                    : scale * in.toFloats(codes - (1 << (bits - 1)));
}

template <int spareBytes>
static Expr decodeBytes(Blocks &in) {
  Expr scale = in.takeHalf();
  in.takeBytes(spareBytes);
  return scale * in.toFloats(in.takeSignedBytes(32));
}

static Expr decodeQ2K(Blocks &in) {
  Expr factors = in.takeBytes(16), codes = in.takePlanes(64, 2, 32);
  Expr scales = in.takeHalf() * in.toFloats(factors & 15);
  Expr minima = in.takeHalf() * in.toFloats(factors / 16);
  return in.repeat(scales, 16) * in.toFloats(codes) - in.repeat(minima, 16);
}

static Expr decodeQ3K(Blocks &in) {
  Expr high = in.takePlanes(32, 1, 32), low = in.takePlanes(64, 2, 32);
  Expr factors = in.takePlanes(8, 4, 8);
  factors = factors + in.takePlanes(4, 2, 4) * 16 - 32;
  return in.repeat(in.takeHalf() * in.toFloats(factors), 16) *
         in.toFloats(low + high * 4 - 4);
}

/// Q4_K and Q5_K. The last four factors have their top bits in the first four.
template <int bits>
static Expr decodeWithSixBitFactors(Blocks &in) {
  Expr scale = in.takeHalf(), minimum = in.takeHalf();
  Expr first = in.takeBytes(4), second = in.takeBytes(4),
       shared = in.takeBytes(4);
  Expr scales =
      scale * in.toFloats(in.join(first & 63, (shared & 15) + first / 64 * 16));
  Expr minima = minimum * in.toFloats(in.join(second & 63,
                                              shared / 16 + second / 64 * 16));
  Expr high = bits == 5 ? in.takePlanes(32, 1, 32) * 16 : first.lift(0);
  return in.repeat(scales, 32) * in.toFloats(high + in.takePlanes(128, 4, 32)) -
         in.repeat(minima, 32);
}

static Expr decodeQ6K(Blocks &in) {
  Expr low = in.takePlanes(128, 4, 64), high = in.takePlanes(64, 2, 32);
  Expr factors = in.toFloats(in.takeSignedBytes(16));
  return in.repeat(in.takeHalf() * factors, 16) *
         in.toFloats(low + high * 16 - 32);
}

static constexpr double nonlinearLevels[] = {
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

static Expr decodeIQ4NL(Blocks &in) {
  Expr scale = in.takeHalf();
  return scale * in.lookUp(nonlinearLevels, in.takePlanes(16, 4, 16));
}

static Expr decodeIQ4XS(Blocks &in) {
  Expr scale = in.takeHalf(), high = in.takePlanes(2, 2, 1);
  Expr scales = scale * in.toFloats(in.takePlanes(4, 4, 1) + high * 16 - 32);
  return in.repeat(scales, 32) *
         in.lookUp(nonlinearLevels, in.takePlanes(128, 4, 16));
}

/// Half the scale times twice the level, since the largest scale is no `f32`.
static Expr decodeMXFP4(Blocks &in) {
  Expr exponent = in.takeBytes(1);
  Expr scale = in.fromBits(
      (exponent < 2)
          .select((exponent + 1) * (1 << 21), (exponent - 1) * (1 << 23)));
  return scale *
         in.lookUp({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12},
                   in.takePlanes(16, 4, 16));
}

static constexpr Format formats[] = {
    {"gguf:q4_0", 32, 18, decodeNibbles<4, false>},
    {"gguf:q4_1", 32, 20, decodeNibbles<4, true>},
    {"gguf:q5_0", 32, 22, decodeNibbles<5, false>},
    {"gguf:q5_1", 32, 24, decodeNibbles<5, true>},
    {"gguf:q8_0", 32, 34, decodeBytes<0>},
    {"gguf:q8_1", 32, 36, decodeBytes<2>},
    {"gguf:q2_k", 256, 84, decodeQ2K},
    {"gguf:q3_k", 256, 110, decodeQ3K},
    {"gguf:q4_k", 256, 144, decodeWithSixBitFactors<4>},
    {"gguf:q5_k", 256, 176, decodeWithSixBitFactors<5>},
    {"gguf:q6_k", 256, 210, decodeQ6K},
    {"gguf:iq4_nl", 32, 18, decodeIQ4NL},
    {"gguf:iq4_xs", 256, 136, decodeIQ4XS},
    {"gguf:mxfp4", 32, 17, decodeMXFP4},
};

static Value importDequantizePacked(GraphBuilder &b, Node &node) {
  auto names = llvm::map_to_vector(
      formats, [](const Format &format) -> StringRef { return format.name; });
  const Format &format =
      formats[llvm::find(names, node.getChoice("format", names)) -
              names.begin()];
  Shape shape = node.getSizes("shape");
  checkShape(shape, "the result");
  if (shape.empty() || mod(shape.back(), format.elements) != 0)
    refuse("the last axis must be a multiple of " + Twine(format.elements));
  Type type = node.getElementType("output_dtype");
  if (!type.isFloat() || type.getIntOrFloatBitWidth() < 16)
    refuse("'output_dtype' must be a float of 16 bits or more");

  Blocks blocks(
      b, b.reshape(expectRank(b, node.getInput(), 1, "x"),
                   {floorDiv(product(shape), format.elements), format.bytes}));
  return b.convertExplicitly(format.decode(blocks).reshape(shape), type);
}

ArrayRef<Rule> onnx_import::getGGUFRules() {
  static constexpr Rule rules[] = {
      {"DequantizePacked", importDequantizePacked},
  };
  return rules;
}
