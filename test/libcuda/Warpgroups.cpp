// `wgmma`, on halves in shared memory. Each warp does its own 16 rows at once,
// and reads the operands again when it waits, since they must last until then.

#include "Decoder.h"

#include <cstring>

using namespace standin;

static constexpr unsigned depth = 16;

/// Some of an operand's rows or columns, each with the whole depth. The layouts
/// are those of "Shared Memory Matrix Layout" in the PTX manual.
static std::vector<uint16_t> readOperand(Warp &warp, uint64_t descriptor,
                                         bool isTransposed, unsigned first,
                                         unsigned count) {
  auto getField = [&](unsigned shift) {
    return (descriptor >> shift & 0x3fff) << 4;
  };
  if (descriptor >> 62 == 0 || descriptor >> 46 & 0xffff)
    throw Fault("unknown layout of a matrix");
  uint64_t lineBytes = 256 >> (descriptor >> 62), width = lineBytes / 2;
  Stamp stamp = warp.getStamp(0);
  stamp.thread = Stamp::noThread;
  std::vector<uint16_t> values(size_t{count} * depth);
  for (unsigned i = 0; i < count; i += isTransposed ? 8 : 1) {
    for (unsigned k = 0; k < depth; k += isTransposed ? 1 : 8) {
      uint64_t line = isTransposed ? k : first + i,
               position = isTransposed ? first + i : k;
      uint64_t address = getField(0) + position / width * getField(16) +
                         line / 8 * getField(32) + line % 8 * lineBytes +
                         position % width * 2;
      address ^= address >> 3 & (lineBytes - 16);
      const char *chunk = warp.block->shared.read(address, 16, stamp);
      for (size_t j = 0; j < 8; ++j)
        std::memcpy(&values[i * depth + k + j * (isTransposed ? depth : 1)],
                    chunk + 2 * j, 2);
    }
  }
  return values;
}

/// Each 8 columns have four accumulators, as for `mma`.
static void decodeProduct(Decoder &d) {
  d.expectOperands(8);
  std::vector<Register> sums = d.getList(0, d.operands[0].parts.size());
  unsigned columns = 2 * sums.size();
  d.require({"m64n" + std::to_string(columns) + "k16", "f32"});
  Type type = d.takeType();
  if (d.takeType().kind != type.kind || !type.isFloat() || type.bits != 16 ||
      d.getLiteral(4) != 1 || d.getLiteral(5) != 1)
    throw Fault("unknown types or scales of factors");
  d.instruction.run = [=, a = d.getRegister(1), b = d.getRegister(2),
                       adds = d.getRegister(3),
                       transposes =
                           std::array{d.getLiteral(6), d.getLiteral(7)}](
                          Warp &warp, Mask) {
    if (warp.block->hasUnfencedWrites)
      throw Fault(
          "race: shared memory was written with no fence for the tensor cores");
    auto read = [=, left = warp.registers[a][0],
                 right = warp.registers[b][0]](Warp &reader) {
      return std::pair(readOperand(reader, left, transposes[0],
                                   reader.firstThread % 128 / 2, 16),
                       readOperand(reader, right, transposes[1], 0, columns));
    };
    auto operands = read(warp);
    for (unsigned i = 0; i < sums.size(); ++i) {
      for (unsigned lane = 0; lane < warpSize; ++lane) {
        unsigned row = lane / 4 + i / 2 % 2 * 8,
                 column = i / 4 * 8 + lane % 4 * 2 + i % 2;
        uint64_t &bits = warp.registers[sums[i]][lane];
        float sum = warp.registers[adds][lane] & 1
                        ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                        : 0;
        for (unsigned k = 0; k < depth; ++k)
          sum += widenHalf(operands.first[row * depth + k], type.kind) *
                 widenHalf(operands.second[column * depth + k], type.kind);
        bits = std::bit_cast<uint32_t>(sum);
      }
    }
    warp.products.back().emplace_back([=](Warp &waiter) {
      if (read(waiter) != operands)
        throw Fault("race: an operand changed while the tensor cores read it");
    });
  };
}

bool standin::decodeWarpgroup(Decoder &d) {
  if (d.name == "fence") {
    d.require({"proxy", "async", "shared::cta"});
    d.instruction.run = [](Warp &warp, Mask) {
      warp.hasUnfencedWrites = false;
    };
  } else if (d.name != "wgmma" || !d.getKernel().isForHopper) {
    return false;
  } else if (d.require({"sync", "aligned"}); d.take("mma_async")) {
    decodeProduct(d);
  } else if (d.take("commit_group")) {
    d.instruction.run = [](Warp &warp, Mask) { warp.products.emplace_back(); };
  } else if (d.take("wait_group")) {
    d.instruction.run = [pending = d.getLiteral(0)](Warp &warp, Mask) {
      for (; warp.products.size() > pending + 1; warp.products.pop_front())
        for (const auto &check : warp.products.front())
          check(warp);
    };
  } else {
    d.require({"fence"});
    d.instruction.run = [](Warp &, Mask) {};
  }
  d.instruction.flow = Instruction::WholeWarp;
  return true;
}
