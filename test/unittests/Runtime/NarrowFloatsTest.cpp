// Compares the runtime's conversions of 16-bit floats with APFloat's.

#include "CPU/NarrowFloats.h"

#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

using llvm::APFloat;

static double widen(const llvm::fltSemantics &type, uint16_t bits) {
  return APFloat(type, llvm::APInt(16, bits)).convertToDouble();
}

static bool isSame(double left, double right) {
  return std::isnan(left)
             ? std::isnan(right)
             : left == right && std::signbit(left) == std::signbit(right);
}

/// Tries every value of the type, each tie, and the doubles next to each tie.
template <typename Narrow>
static void checkNarrowing(const llvm::fltSemantics &type,
                           Narrow (*narrow)(double)) {
  for (int bits = 1; bits <= UINT16_MAX; ++bits) {
    double exact = widen(type, bits), step = exact - widen(type, bits - 1);
    double tie = exact + step / 2;
    for (double value :
         {exact, exact / 2, exact * 1e200, exact * 1e-300, tie,
          std::nextafter(tie, 0), std::nextafter(tie, 2 * tie)}) {
      APFloat expected(value);
      bool inexact;
      expected.convert(type, APFloat::rmNearestTiesToEven, &inexact);
      ASSERT_PRED2(isSame, widen(type, std::bit_cast<uint16_t>(narrow(value))),
                   expected.convertToDouble())
          << value;
    }
  }
}

TEST(NarrowFloats, RoundToNearestEven) {
  checkNarrowing(APFloat::IEEEhalf(), __truncdfhf2);
  checkNarrowing(APFloat::BFloat(), __truncdfbf2);
}

TEST(NarrowFloats, WidenExactly) {
  for (int bits = 0; bits <= UINT16_MAX; ++bits)
    ASSERT_PRED2(isSame, __extendhfsf2(std::bit_cast<_Float16>(uint16_t(bits))),
                 widen(APFloat::IEEEhalf(), bits));
}
