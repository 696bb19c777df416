// Instructions on integers, bits and predicates.

#include "Decoder.h"

#include <algorithm>

using namespace standin;
using U = uint64_t;

static bool isLess(Type type, U a, U b) {
  a = type.extend(a);
  b = type.extend(b);
  return type.kind == 's' ? static_cast<int64_t>(a) < static_cast<int64_t>(b)
                          : a < b;
}

/// Packs a list into a register, or unpacks one.
static void decodeMove(Decoder &d, Type type) {
  d.expectOperands(2);
  bool packs = d.operands[1].isList;
  if (!packs && !d.operands[0].isList)
    return d.map<1>([](U a) { return a; });
  std::vector<Register> parts =
      d.getList(packs, d.operands[packs].parts.size());
  Type part{'u', static_cast<unsigned>(type.bits / parts.size())};
  d.instruction.run = [=, whole = d.getRegister(!packs)](Warp &warp,
                                                         Mask mask) {
    forEachLane(mask, [&](unsigned lane) {
      U value = packs ? 0 : warp.registers[whole][lane];
      for (size_t i = 0; i < parts.size(); ++i) {
        if (packs)
          value |= part.extend(warp.registers[parts[i]][lane]) << i * part.bits;
        else
          warp.registers[parts[i]][lane] = value >> i * part.bits;
      }
      warp.registers[whole][lane] = value;
    });
  };
}

static void decodeProduct(Decoder &d, Type type) {
  std::string part = d.takeOneOf({"lo", "hi", "wide"});
  if (part.empty())
    throw Fault("unknown form of product");
  auto multiply = [type, isHigh = part == "hi"](U a, U b) -> U {
    if (!isHigh)
      return type.extend(a) * type.extend(b);
    auto widen = [&](U x) -> __uint128_t {
      x = type.extend(x);
      return type.kind == 's' ? __int128_t{static_cast<int64_t>(x)} : x;
    };
    return widen(a) * widen(b) >> type.bits;
  };
  if (d.name == "mul")
    d.map<2>(multiply);
  else
    d.map<3>([=](U a, U b, U c) { return multiply(a, b) + c; });
}

/// The hardware does not trap, and gives a value that is of no use.
static void decodeDivision(Decoder &d, Type type) {
  d.map<2>([type, wantsRest = d.name == "rem"](U a, U b) -> U {
    a = type.extend(a);
    b = type.extend(b);
    if (b == 0)
      return ~U{0};
    U quotient = type.kind != 's' ? a / b
                 : b == ~U{0}
                     ? -a
                     : static_cast<int64_t>(a) / static_cast<int64_t>(b);
    return wantsRest ? a - quotient * b : quotient;
  });
}

static void decodeComparison(Decoder &d, Type type) {
  std::string test = d.takeOneOf({"eq", "ne", "lt", "le", "gt", "ge"});
  if (test.empty())
    throw Fault("unknown comparison");
  bool ifEqual = test == "eq" || test == "le" || test == "ge";
  bool ifLess = test == "ne" || test[0] == 'l';
  bool ifGreater = test == "ne" || test[0] == 'g';
  d.map<2>([=](U a, U b) -> U {
    return isLess(type, a, b)   ? ifLess
           : isLess(type, b, a) ? ifGreater
                                : ifEqual;
  });
}

/// A shift by more than the width is one by the width.
static void decodeShift(Decoder &d, Type type) {
  if (d.name == "shf") {
    bool isLeft = d.take("l");
    bool wraps = d.take("wrap");
    if ((!isLeft && !d.take("r")) || (!wraps && !d.take("clamp")))
      throw Fault("unknown form of shift");
    return d.map<3>([=](U low, U high, U amount) {
      U count =
          wraps ? amount % 32 : std::min<U>(static_cast<uint32_t>(amount), 32);
      U both = high << 32 | static_cast<uint32_t>(low);
      return isLeft ? both << count >> 32 : both >> count;
    });
  }
  d.map<2>([type, isLeft = d.name == "shl"](U a, U amount) -> U {
    auto count = static_cast<uint32_t>(amount);
    if (type.kind == 's')
      return static_cast<int64_t>(type.extend(a)) >> std::min(count, 63U);
    return count >= type.bits ? 0
           : isLeft           ? a << count
                              : type.extend(a) >> count;
  });
}

static bool decodeBitField(Decoder &d, Type type) {
  auto getOnes = [](U length) {
    return length >= 64 ? ~U{0} : (U{1} << length) - 1;
  };
  if (d.name == "bfe") {
    d.map<3>([=](U a, U start, U length) -> U {
      if (length % 256 == 0)
        return 0;
      U shifted = type.kind == 's'
                      ? static_cast<int64_t>(type.extend(a)) >>
                            std::min<U>(start % 256, 63)
                      : (start % 256 < 64 ? type.extend(a) >> start % 256 : 0);
      return Type{type.kind, std::min<unsigned>(length % 256, 64)}.extend(
          shifted);
    });
  } else if (d.name == "bfi") {
    d.map<4>([=](U field, U base, U start, U length) {
      U place = start % 256 < 64 ? getOnes(length % 256) << start % 256 : 0;
      return (base & ~place) | (field << start % 64 & place);
    });
  } else if (d.name == "prmt") {
    // Each nibble picks a byte, or with its top bit set, that byte's sign.
    d.map<3>([](U a, U b, U picks) {
      U bytes = b << 32 | static_cast<uint32_t>(a), result = 0;
      for (unsigned i = 0; i < 4; ++i, picks >>= 4) {
        auto byte = static_cast<int8_t>(bytes >> 8 * (picks & 7));
        result |= U{static_cast<uint8_t>(picks & 8 ? byte >> 7 : byte)}
                  << 8 * i;
      }
      return result;
    });
  } else {
    return false;
  }
  return true;
}

bool standin::decodeInteger(Decoder &d, Type type) {
  const std::string &name = d.name;
  if (name == "mov")
    decodeMove(d, type);
  else if (name == "selp")
    d.map<3>([](U a, U b, U condition) { return condition & 1 ? a : b; });
  else if (type.isFloat())
    return false;
  else if (name == "add")
    d.map<2>(std::plus());
  else if (name == "sub")
    d.map<2>(std::minus());
  else if (name == "neg")
    d.map<1>(std::negate());
  else if (name == "abs")
    d.map<1>([=](U a) { return isLess(type, a, 0) ? -a : a; });
  else if (name == "min")
    d.map<2>([=](U a, U b) { return isLess(type, a, b) ? a : b; });
  else if (name == "max")
    d.map<2>([=](U a, U b) { return isLess(type, a, b) ? b : a; });
  else if (name == "and")
    d.map<2>(std::bit_and());
  else if (name == "or")
    d.map<2>(std::bit_or());
  else if (name == "xor")
    d.map<2>(std::bit_xor());
  else if (name == "not")
    d.map<1>(std::bit_not());
  else if (name == "mul" || name == "mad")
    decodeProduct(d, type);
  else if (name == "div" || name == "rem")
    decodeDivision(d, type);
  else if (name == "setp")
    decodeComparison(d, type);
  else if (name == "shl" || name == "shr" || name == "shf")
    decodeShift(d, type);
  else
    return decodeBitField(d, type);
  return true;
}
