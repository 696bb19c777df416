// Trigonometric functions, and remainders.

#include "Floats.h"
#include "dlc/Target/Common/FormulaEmitter.h"
#include "dlc/Target/Common/MathLibrary.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numbers>

using namespace dlc;
namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;
using Numbers = Number::Numbers;

static constexpr double halfPi = std::numbers::pi / 2;

/// Repeats `step` while `goesOn` holds in any lane.
static Numbers repeatWhile(const Numbers &first,
                           function_ref<Number(const Numbers &)> goesOn,
                           function_ref<Numbers(const Numbers &)> step) {
  mlir::ImplicitLocOpBuilder &builder = first.front().getBuilder();
  auto lift = [&](ValueRange values) {
    return llvm::map_to_vector<4>(
        values, [&](Value value) { return Number(builder, value); });
  };
  auto inits = llvm::to_vector_of<Value>(first);
  auto loop = scf::WhileOp::create(builder, ValueRange(inits).getTypes(), inits,
                                   nullptr, nullptr);
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBeforeBody());
  scf::ConditionOp::create(builder,
                           goesOn(lift(loop.getBeforeArguments())).any(),
                           loop.getBeforeArguments());
  builder.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(
      builder, llvm::to_vector_of<Value>(step(lift(loop.getAfterArguments()))));
  return lift(loop.getResults());
}

/// The digit of 2 / pi at a position, in base 2^24.
static Value loadDigit(mlir::ImplicitLocOpBuilder &builder, Value position) {
  static constexpr int32_t digits[] = {
      0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c,
      0x439041, 0xfe5163, 0xabdebb, 0xc561b7, 0x246e3a, 0x424dd2, 0xe00649,
      0x2eea09, 0xd1921c, 0xfe1deb, 0x1cb129, 0xa73ee8, 0x8235f5, 0x2ebb44,
      0x84e99c, 0x7026b4, 0x5f7e41, 0x3991d6, 0x398353, 0x39f49c, 0x845f8b,
      0xbdf928, 0x3b1ff8, 0x97ffde, 0x5980f,  0xef2f11, 0x8b5a0a, 0x6d1f6d,
      0x367ecf, 0x27cb09, 0xb74f46, 0x3f669e, 0x5fea2d, 0x7527ba, 0xc7ebe5,
      0xf17b3d, 0x739f7,  0x8a5292, 0xea6bfb, 0x5fb11f, 0x8d5d08, 0x560330};
  constexpr StringRef name = "dlc_two_over_pi";
  auto module = position.getParentRegion()->getParentOfType<mlir::ModuleOp>();
  auto table = module.lookupSymbol<LLVM::GlobalOp>(name);
  Type digit = builder.getI32Type();
  if (!table) {
    auto atEnd = mlir::OpBuilder::atBlockEnd(module.getBody());
    table = LLVM::GlobalOp::create(
        atEnd, builder.getLoc(),
        LLVM::LLVMArrayType::get(digit, std::size(digits)),
        /*isConstant=*/true, LLVM::Linkage::Internal, name,
        builder.getI32TensorAttr(digits));
  }
  Value start = LLVM::AddressOfOp::create(builder, table);
  return LLVM::LoadOp::create(
      builder, digit,
      LLVM::GEPOp::create(builder, start.getType(), digit, start, position));
}

/// Payne and Hanek's reduction: `x * 2 / pi` modulo 4, digit by digit. Gives
/// its whole part, and the rest as an angle. Each product is exact, and so is
/// the sum while it cancels.
Numbers MathLibrary::reduceLargeAngle(const Number &x) {
  mlir::ImplicitLocOpBuilder &builder = x.getBuilder();
  auto round = [](const Number &y) {
    return y.apply<mlir::math::RoundEvenOp>();
  };
  Number zero = x.lift(0);
  Number first(builder, mlir::arith::ConstantIntOp::create(builder, 0, 32));
  Numbers last = repeatWhile(
      {first, x, zero, zero, zero},
      [](const Numbers &state) { return state[1] > 0x1p-130; },
      [&](const Numbers &state) -> Numbers {
        Number digit = first.lift(loadDigit(builder, state[0]));
        Value factor = kernel::broadcastLike(
            builder, digit.to(builder.getF64Type()), x.getType());
        Number shifted = state[1] * 0x1p-24, high = getHighPart(shifted);
        Number whole = state[2];
        Pair rest{state[3], state[4]};
        for (const Number &part : {high, shifted - high}) {
          Number term = part * factor;
          rest = add(rest, {term - round(term * 0.25) * 4, zero});
          Number turns = round(rest.head);
          whole = whole + turns;
          rest = add({rest.head - turns, zero}, {rest.tail, zero});
        }
        return {state[0] + 1, shifted, whole, rest.head, rest.tail};
      });
  return {last[2], last[3].fma(halfPi, last[4] * halfPi)};
}

/// `sin(x + quarters * pi / 2)`, for an `x` that is not negative.
Number MathLibrary::getTurnedSine(const Number &x, int quarters) {
  // The products of all but the last part with 20 bits are exact.
  static constexpr double singleParts[] = {0x1.921fb544p0,
                                           0x1.0b4611a626331p-34};
  static constexpr double doubleParts[] = {0x1.921fb544p0, 0x1.0b4611a6p-34,
                                           0x1.3198a2ep-69,
                                           0x1.b839a252049c1p-104};
  Type own = x.getElementType(), wide = x.getBuilder().getF64Type();
  double rounder = getRounder(x);
  Number quadrant = x.fma(1 / halfPi, rounder);
  Number n = (quadrant - rounder).to(wide), rest = x.to(wide);
  for (double part :
       x.isSingle() ? ArrayRef(singleParts) : ArrayRef(doubleParts))
    rest = n.fma(-part, rest);

  Number near = rest.to(own), isLarge = (x > 0x1p20) & (x < HUGE_VAL);
  Numbers reduced = isLarge.ifAny(
      [&]() -> Numbers {
        Numbers far = reduceLargeAngle(isLarge.select(x, 0).to(wide));
        return {isLarge.select(far[0].to(own) + rounder, quadrant),
                isLarge.select(far[1].to(own), near)};
      },
      {quadrant, near});

  Number turns = reduced[0].bitcast() + quarters, r = reduced[1], z = -r * r;
  Number sine = (r * z).fma(sumTaylorSeries(z, 3, 2, x.isSingle() ? 4 : 8), r);
  Number cosine = sumTaylorSeries(z, 0, 2, x.isSingle() ? 6 : 9);
  Number value = (turns & 1).equals(0).select(sine, cosine);
  return (turns & 2).equals(0).select(value, -value);
}

Number MathLibrary::sin(const Number &x) const {
  return getTurnedSine(x.abs(), 0) * x.lift(1).withSignOf(x);
}

Number MathLibrary::cos(const Number &x) const {
  return getTurnedSine(x.abs(), 1);
}

/// The arcsine of `|x|` up to 1/2. Beyond that, half of its arccosine.
static Number getSmallArcsine(const Number &x) {
  Number isNear = x.abs() < 0.5;
  Number square = isNear.select(x * x, x.abs().fma(-0.5, 0.5));
  Number sine = isNear.select(x.abs(), square.sqrt());
  Number series =
      x.isSingle()
          ? evaluatePolynomial(square, {0.16666673, 0.07498855, 0.04500138,
                                        0.026554542, 0.038085025})
          : evaluatePolynomial(square,
                               {0.16666666666666669, 0.07499999999998433,
                                0.04464285714635543, 0.030381944138531247,
                                0.02237217294214989, 0.017352392720869973,
                                0.013971212973552933, 0.011479177415184902,
                                0.010322814350185798, 0.005457506718640282,
                                0.017400879442694216, -0.014851887071247485,
                                0.028757851367421747});
  return (sine * square).fma(series, sine);
}

Number MathLibrary::asin(const Number &x) const {
  Number angle = getSmallArcsine(x);
  return (x.abs() < 0.5).select(angle, angle.fma(-2, halfPi)).withSignOf(x);
}

Number MathLibrary::acos(const Number &x) const {
  Number angle = getSmallArcsine(x);
  return (x.abs() < 0.5)
      .select(halfPi - angle.withSignOf(x),
              (x < 0).select(angle.fma(-2, 2 * halfPi), angle * 2));
}

Number MathLibrary::atan(const Number &x) const {
  Number isSteep = x.abs() > 1;
  Number slope = isSteep.select(1 / x.abs(), x.abs()), square = slope * slope;
  Number series =
      x.isSingle()
          ? evaluatePolynomial(square, {-0.33333322, 0.19998682, -0.14257045,
                                        0.10865759, -0.08009682, 0.04891432,
                                        -0.020026747, 0.0038667389})
          : evaluatePolynomial(
                square, {-0.3333333333333333,     0.1999999999999753,
                         -0.14285714285384132,    0.11111111093490827,
                         -0.09090908590891934,    0.07692298971033217,
                         -0.06666564699289104,    0.05881506877793656,
                         -0.052579733342841106,   0.04737749579527779,
                         -0.04260356632601651,    0.03749486812535245,
                         -0.03127718906699635,    0.023696731580048574,
                         -0.015535152475414132,   0.00836893117845013,
                         -0.003495885973916292,   0.0010496035084968452,
                         -0.00019996189377901244, 1.8061954618612012e-05});
  Number angle = (slope * square).fma(series, slope);
  return isSteep.select(halfPi - angle, angle).withSignOf(x);
}

/// Exact: each step takes up to 24 bits off the quotient.
Number MathLibrary::fmod(const Number &x, const Number &y) const {
  Type wide = x.getBuilder().getF64Type(), whole = x.getBuilder().getI32Type();
  Number isValid = (x.abs() < HUGE_VAL) & (y.abs() > 0);
  Number divisor = isValid.select(y.abs(), 1).to(wide);
  auto takeStep = [&](const Numbers &state) -> Numbers {
    const Number &rest = state[0];
    auto isShort = [&](const Numbers &step) { return step[0] * 0x1p24 < rest; };
    Number step =
        repeatWhile({divisor}, isShort, [&](const Numbers &step) -> Numbers {
          return {isShort(step).select(step[0] * 0x1p24, step[0])};
        })[0];
    Number quotient = (rest / step).to(whole).to(wide),
           high = getHighPart(step);
    Number next = rest - quotient * high - quotient * (step - high);
    return {
        (rest >= divisor).select((next < 0).select(next + step, next), rest)};
  };
  Number rest = repeatWhile(
      {isValid.select(x.abs(), 0).to(wide)},
      [&](const Numbers &state) { return state[0] >= divisor; }, takeStep)[0];
  return isValid.select(rest.to(x.getElementType()).withSignOf(x), NAN);
}
