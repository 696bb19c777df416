// Instructions that the lanes of a warp run together. The layouts of fragments
// are those of the PTX manual.

#include "Decoder.h"

#include <cstring>

using namespace standin;

static void decodeShuffle(Decoder &d) {
  d.require({"sync", "b32"});
  std::string mode = d.takeOneOf({"up", "down", "bfly", "idx"});
  d.expectOperands(5);
  if (mode.empty())
    throw Fault("unknown form of shuffle");
  std::vector<Register> results = d.getList(0, d.operands[0].parts.size());
  d.instruction.flow = Instruction::SomeLanes;
  d.instruction.target = d.getRegister(4);
  d.instruction.run = [=, way = mode[0], source = d.getRegister(1),
                       distance = d.getRegister(2), limits = d.getRegister(3),
                       members = d.getRegister(4)](Warp &warp, Mask mask) {
    Lanes values = warp.registers[source];
    forEachLane(mask, [&](int lane) {
      int b = warp.registers[distance][lane] & 31;
      int segment = warp.registers[limits][lane] >> 8 & 31;
      int bound =
          (lane & segment) | (warp.registers[limits][lane] & 31 & ~segment);
      int from = way == 'u'   ? lane - b
                 : way == 'd' ? lane + b
                 : way == 'b' ? lane ^ b
                              : (lane & segment) | (b & ~segment);
      bool isInRange = way == 'u' ? from >= bound : from <= bound;
      from = isInRange ? from : lane;
      Mask named = warp.registers[members][lane] & mask;
      if (!(named >> lane & named >> from & 1))
        throw Fault("a shuffle involves a lane that takes no part");
      warp.registers[results[0]][lane] = values[from];
      if (results.size() > 1)
        warp.registers[results[1]][lane] = isInRange;
    });
  };
}

/// Lane l gives the address of row l % 8 of matrix l / 8. Of each matrix it
/// gets two neighbours in row l / 4, or if transposed, in column l / 4.
static void decodeMatrixLoad(Decoder &d) {
  d.require({"sync", "aligned", "m8n8", "shared", "b16"});
  unsigned count = d.take("x4") ? 4 : d.take("x2") ? 2 : d.take("x1");
  d.expectOperands(2);
  d.instruction.flow = Instruction::WholeWarp;
  d.instruction.run = [=, transposes = d.take("trans"),
                       results = d.getList(0, count),
                       address = d.getAddress(1)](Warp &warp, Mask) {
    Stamp stamp = warp.getStamp(0);
    stamp.thread = Stamp::noThread;
    uint16_t rows[warpSize][8];
    for (unsigned row = 0; row < 8 * count; ++row) {
      checkAlignment(address.get(warp, row), 16);
      std::memcpy(rows[row],
                  warp.block->shared.read(address.get(warp, row), 16, stamp),
                  16);
    }
    for (unsigned matrix = 0; matrix < count; ++matrix) {
      for (unsigned lane = 0; lane < warpSize; ++lane) {
        auto get = [&](unsigned half) -> uint32_t {
          unsigned major = lane / 4, minor = lane % 4 * 2 + half;
          return transposes ? rows[8 * matrix + minor][major]
                            : rows[8 * matrix + major][minor];
        };
        warp.registers[results[matrix]][lane] = get(1) << 16 | get(0);
      }
    }
  };
}

/// With g = lane / 4 and t = lane % 4, and depths counted in registers:
///
///     a[i] is row g + 8 * (i % 2), depth t + 4 * (i / 2)
///     b[i] is column g,            depth t + 4 * i
///     c[i] is row g + 8 * (i / 2), column 2 * t + i % 2
template <typename Sum, typename Widen>
static void multiplyFragments(Decoder &d, unsigned packed, Widen widen) {
  d.require({"m16n8k" + std::to_string(8 * packed)});
  d.expectOperands(4);
  d.instruction.flow = Instruction::WholeWarp;
  d.instruction.run = [=, results = d.getList(0, 4), a = d.getList(1, 4),
                       b = d.getList(2, 2),
                       c = d.getList(3, 4)](Warp &warp, Mask) {
    auto get = [&](Register source, unsigned lane, unsigned part) -> Sum {
      return widen(static_cast<uint32_t>(warp.registers[source][lane]) >>
                   32 / packed * part);
    };
    Sum left[16][32], right[32][8], sums[16][8];
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      unsigned g = lane / 4, t = lane % 4;
      for (unsigned part = 0; part < packed; ++part) {
        for (unsigned i = 0; i < 4; ++i)
          left[g + 8 * (i % 2)][(t + 4 * (i / 2)) * packed + part] =
              get(a[i], lane, part);
        for (unsigned i = 0; i < 2; ++i)
          right[(t + 4 * i) * packed + part][g] = get(b[i], lane, part);
      }
      for (unsigned i = 0; i < 4; ++i)
        std::memcpy(&sums[g + 8 * (i / 2)][2 * t + i % 2],
                    &warp.registers[c[i]][lane], 4);
    }
    for (unsigned depth = 0; depth < 8 * packed; ++depth)
      for (unsigned row = 0; row < 16; ++row)
        for (unsigned column = 0; column < 8; ++column)
          sums[row][column] += left[row][depth] * right[depth][column];
    for (unsigned lane = 0; lane < warpSize; ++lane)
      for (unsigned i = 0; i < 4; ++i)
        warp.registers[results[i]][lane] = std::bit_cast<uint32_t>(
            sums[lane / 4 + 8 * (i / 2)][lane % 4 * 2 + i % 2]);
  };
}

static void decodeMatrixProduct(Decoder &d) {
  d.require({"sync", "aligned", "row", "col"});
  if (d.take("s32")) {
    d.require({"s8", "s8", "s32"});
    // Without `.satfinite` the sums wrap.
    return multiplyFragments<uint32_t>(
        d, 4, [](uint32_t bits) { return int32_t{static_cast<int8_t>(bits)}; });
  }
  d.require({"f32", "f32"});
  Type type = d.takeType();
  if (d.takeType().kind != type.kind || !type.isFloat() ||
      (type.kind == 't') != (type.bits == 32))
    throw Fault("unknown types of factors");
  multiplyFragments<float>(
      d, 32 / type.bits, [kind = type.kind](uint32_t bits) {
        // The bits that a tf32 lacks are ignored, and not rounded.
        return kind == 't' ? std::bit_cast<float>(bits & ~0x1fffU)
                           : widenHalf(bits, kind);
      });
}

bool standin::decodeCollective(Decoder &d) {
  if (d.name == "shfl")
    decodeShuffle(d);
  else if (d.name == "ldmatrix")
    decodeMatrixLoad(d);
  else if (d.name == "mma")
    decodeMatrixProduct(d);
  else
    return false;
  return true;
}
