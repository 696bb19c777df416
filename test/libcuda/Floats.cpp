// Instructions on floats, and conversions. Those that the hardware only
// approximates are exact here.

#include "Decoder.h"

#include <algorithm>
#include <cmath>

using namespace standin;
using U = uint64_t;

static double decode(Type type, U bits) {
  if (type.bits == 16)
    return widenHalf(bits, type.kind);
  return type.bits == 32 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                         : std::bit_cast<double>(bits);
}

/// To the nearest, and in a tie to the even one.
static U encode(Type type, double value) {
  if (type.kind == 'h') {
    int exponent = std::max(std::ilogb(value), -126) - 7;
    if (std::isfinite(value))
      value =
          std::ldexp(std::nearbyint(std::ldexp(value, -exponent)), exponent);
    return std::isnan(value) ? 0x7fff : encode({'f', 32}, value) >> 16;
  }
  if (type.bits == 16)
    return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  return type.bits == 32 ? std::bit_cast<uint32_t>(static_cast<float>(value))
                         : std::bit_cast<U>(value);
}

static double flushIf(bool flushes, double value) {
  return flushes && std::abs(value) < 0x1p-126 ? std::copysign(0, value)
                                               : value;
}

/// `function` takes and gives `float` or `double`. The latter has enough bits
/// that rounding again to a half is the same as rounding once.
template <size_t Sources, typename Function>
static void mapFloats(Decoder &d, Type type, Function function) {
  bool flushes = type.bits == 32 && d.take("ftz");
  if (type.bits == 32 && !flushes)
    return d.map<Sources>([=](auto... bits) -> U {
      return std::bit_cast<uint32_t>(static_cast<float>(
          function(std::bit_cast<float>(static_cast<uint32_t>(bits))...)));
    });
  d.map<Sources>([=](auto... bits) {
    U result = 0;
    for (unsigned shift = 0; shift < type.count * type.bits; shift += type.bits)
      result |=
          encode(type, flushIf(flushes,
                               function(flushIf(
                                   flushes, decode(type, bits >> shift))...)))
          << shift;
    return result;
  });
}

static void decodeComparison(Decoder &d, Type type) {
  std::string test =
      d.takeOneOf({"eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu",
                   "leu", "gtu", "geu", "num", "nan"});
  if (test.empty())
    throw Fault("unknown comparison");
  bool ifNaN = test.back() == 'u' || test == "nan";
  bool differs = test.starts_with("ne") || test == "num";
  bool ifEqual =
      test[0] == 'e' || test == "num" || (test[1] == 'e' && !differs);
  bool ifLess = differs || test[0] == 'l',
       ifGreater = differs || test[0] == 'g';
  auto compare = [=](U a, U b) {
    double x = decode(type, a), y = decode(type, b);
    return x < y ? ifLess : x > y ? ifGreater : x == y ? ifEqual : ifNaN;
  };
  d.expectOperands(3);
  d.instruction.run = [=, results = d.getList(0, type.count),
                       a = d.getRegister(1),
                       b = d.getRegister(2)](Warp &warp, Mask mask) {
    for (unsigned i = 0; i < type.count; ++i)
      forEachLane(mask, [&](unsigned lane) {
        warp.registers[results[i]][lane] =
            compare(warp.registers[a][lane] >> 16 * i,
                    warp.registers[b][lane] >> 16 * i);
      });
  };
}

/// Without `.NaN`, a number wins. Of the zeros, the negative one is less.
static void decodeChoice(Decoder &d, Type type) {
  mapFloats<2>(
      d, type,
      [keepsNaN = d.take("NaN"), isMin = d.name == "min"](auto a, auto b) {
        if (std::isnan(a) || std::isnan(b))
          return std::isnan(a) == keepsNaN ? a : b;
        return (a == b ? std::signbit(a) : a < b) == isMin ? a : b;
      });
}

bool standin::decodeFloat(Decoder &d, Type type) {
  const std::string &name = d.name;
  bool isRounded = d.take("rn");
  if (name == "add")
    mapFloats<2>(d, type, std::plus());
  else if (name == "sub")
    mapFloats<2>(d, type, std::minus());
  else if (name == "mul")
    mapFloats<2>(d, type, std::multiplies());
  else if (name == "div")
    mapFloats<2>(d, type, std::divides());
  else if (name == "fma")
    mapFloats<3>(d, type,
                 [](auto a, auto b, auto c) { return std::fma(a, b, c); });
  else if (name == "sqrt")
    mapFloats<1>(d, type, [](auto a) { return std::sqrt(a); });
  else if (name == "rcp" && (isRounded || d.take("approx")))
    mapFloats<1>(d, type, [](auto a) { return 1 / a; });
  else if (name == "ex2" && d.take("approx"))
    mapFloats<1>(d, type, [](auto a) { return std::exp2(a); });
  else if (name == "neg")
    mapFloats<1>(d, type, std::negate());
  else if (name == "abs")
    mapFloats<1>(d, type, [](auto a) { return std::abs(a); });
  else if (name == "copysign")
    mapFloats<2>(d, type,
                 [](auto sign, auto a) { return std::copysign(a, sign); });
  else if (name == "min" || name == "max")
    decodeChoice(d, type);
  else if (name == "setp")
    decodeComparison(d, type);
  else
    return false;
  return true;
}

/// NaN gives 0, and what is out of range the nearest limit.
static U saturate(Type type, double value) {
  double end = std::ldexp(1, static_cast<int>(type.bits) - (type.kind == 's'));
  U largest = ~U{0} >> (64 - type.bits + (type.kind == 's'));
  if (std::isnan(value) || value >= end)
    return std::isnan(value) ? 0 : largest;
  if (type.kind == 's')
    return static_cast<int64_t>(std::max(value, -end));
  return static_cast<U>(std::max(value, 0.));
}

static void decodeFromInteger(Decoder &d, Type to, Type from) {
  if (!to.isFloat())
    return d.map<1>([=](U a) { return to.extend(from.extend(a)); });
  d.require({"rn"});
  d.map<1>([=](U a) {
    // It holds any integer exactly.
    long double value = from.extend(a);
    if (from.kind == 's')
      value = static_cast<int64_t>(from.extend(a));
    return encode(to, to.bits == 32 ? static_cast<float>(value)
                                    : static_cast<double>(value));
  });
}

bool standin::decodeConversion(Decoder &d) {
  if (d.name != "cvt")
    return false;
  Type to = d.takeType(), from = d.takeType();
  if (!from.isFloat()) {
    decodeFromInteger(d, to, from);
  } else if (to.kind == 't') {
    // To the nearest, and in a tie away from zero.
    d.require({"rna"});
    d.map<1>([=](U a) {
      return std::isnan(decode(from, a)) ? 0x7fffffff
                                         : (a + 0x1000) & ~U{0x1fff};
    });
  } else if (to.count == 2) {
    d.require({"rn"});
    d.map<2>([=](U high, U low) {
      return encode(to, decode(from, high)) << 16 |
             encode(to, decode(from, low));
    });
  } else {
    std::string whole = d.takeOneOf({"rni", "rzi", "rmi", "rpi"});
    if (whole.empty() && (!to.isFloat() || to.bits < from.bits))
      d.require({to.isFloat() ? "rn" : "rzi"});
    d.map<1>([=, way = whole.empty() ? 0 : whole[1]](U a) {
      double x = decode(from, a);
      x = way == 'n'   ? std::nearbyint(x)
          : way == 'z' ? std::trunc(x)
          : way == 'm' ? std::floor(x)
          : way == 'p' ? std::ceil(x)
                       : x;
      return to.isFloat() ? encode(to, x) : saturate(to, x);
    });
  }
  return true;
}
