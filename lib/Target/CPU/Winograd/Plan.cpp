// Chooses how a convolution is cut into tiles for Winograd's form.

#include "Plan.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::cpu::winograd;
using kernel::Convolution;

//===----------------------------------------------------------------------===//
// Geometry
//===----------------------------------------------------------------------===//

Dim Axis::countTiles() const {
  int64_t spacing = getSpacing(), span = spacing * getOutputs();
  if (spacing == 1)
    return ceilDiv(pixel.extent, span);
  return floorDiv(pixel.extent, span) * spacing +
         min(mod(pixel.extent, span), spacing);
}

Dim Axis::getCorner(const Dim &tile) const {
  return floorDiv(tile, getSpacing()) * getSpacing() * getOutputs() +
         mod(tile, getSpacing());
}

Dim Axis::countOutputs(const Dim &corner) const {
  if (mod(pixel.extent, getSpacing() * getOutputs()) == 0)
    return getOutputs();
  return min(ceilDiv(pixel.extent - corner, getSpacing()), getOutputs());
}

/// Past its last window, a tile repeats the last input. That then reaches only
/// outputs that are dropped, or meets a tap of zero.
void Axis::locateInput(const Dim &corner, int64_t step, const Dim &phase,
                       IndexMap &indices) const {
  indices[pixel.id] = corner;
  indices[tap.id] = phase;
  if (points == 1)
    return;
  Dim last = stride * (countOutputs(corner) - 1) + tap.extent - 1;
  bool isInFirstWindow =
      getTap(step, phases - 1) < tap.extent.getConstantTerm();
  if (isInFirstWindow)
    indices[tap.id] = stride * step + phase;
  else if (mod(tap.extent, stride) == 0)
    indices[tap.id] = stride * min(step, floorDiv(last, stride)) + phase;
  else
    indices[tap.id] = min(stride * step + phase, last);
}

Shape Plan::getTiles() const {
  Shape tiles = {conv.image.extent};
  for (const Axis &axis : axes)
    tiles.push_back(axis.countTiles());
  return tiles;
}

//===----------------------------------------------------------------------===//
// Costs
//===----------------------------------------------------------------------===//

static int64_t estimateTiles(const Plan &plan) {
  return estimate(plan.conv.nest, product(plan.getTiles()));
}

/// These count for one group.
static int64_t countWeightBytes(const Plan &plan) {
  return 4 * plan.countPoints() * plan.countPhases() * plan.channels *
         plan.features;
}

/// Those of a tile's transformed inputs and products.
static int64_t countTileBytes(const Plan &plan) {
  return 4 * plan.countPoints() *
         (plan.countPhases() * plan.channels + plan.features);
}

static int64_t chooseBlock(const Plan &plan, TargetAttr target) {
  constexpr int64_t smallBlock = 12, block = 24;
  if (plan.groups > 1)
    return block;
  if (countWeightBytes(plan) <= target.getL2Bytes() * 5 / 8)
    return smallBlock;
  // Otherwise each block fetches all the weights again, which has to be less
  // than the traffic that it saves.
  return estimateTiles(plan) >= 8 * block &&
                 countWeightBytes(plan) <= 3 * block * countTileBytes(plan)
             ? block
             : 0;
}

/// Cycles for one group, on one core. With one point, that is the direct form.
static double estimateCycles(const Plan &plan, bool transformsFilters,
                             TargetAttr target) {
  auto real = [](int64_t count) { return static_cast<double>(count); };
  auto countVectors = [&](int64_t elements) {
    return real(llvm::divideCeil(4 * elements, target.getVectorBytes()));
  };
  double tiles = real(estimateTiles(plan)), points = real(plan.countPoints()),
         depth = real(plan.countPhases() * plan.channels),
         results = countVectors(plan.features);
  double multiplying =
      tiles * points * results * (depth / real(target.getFMA().getUnits()) + 2);
  // Weights come from main memory, since a whole model's seldom fit in cache.
  double fetching =
      real(countWeightBytes(plan)) / real(target.getMemoryBandwidth());
  auto overlap = [&] {
    return std::max(multiplying, fetching) +
           0.2 * std::min(multiplying, fetching);
  };
  if (points == 1) {
    // Only the direct form may be paired, or round its operands and take
    // several at once.
    kernel::DotOp dot = plan.conv.getDot();
    Type type = dot.getPrecision().value_or(dot.getType());
    if (target.pairsProducts() && !transformsFilters && tiles >= 128 &&
        plan.features >= 128)
      multiplying *= 0.85;
    return overlap() /
           real(target.findDot(type, type, dot.getType()).getGroup());
  }

  // Its products have fewer rows, and so more edge tiles.
  multiplying *= 1.1;
  double perVector = 1.5;
  for (const Axis &axis : plan.axes)
    perVector += real(axis.points * axis.points) / 20;
  // Between separate kernels, tiles pass from core to core, or even leave the
  // cache.
  if (plan.blockTiles == 0)
    perVector +=
        tiles * real(countTileBytes(plan)) > real(4 * target.getL2Bytes()) ? 6
                                                                           : 2;
  double inputs = real(plan.countPhases()) * countVectors(plan.channels);
  double outputs =
      real(llvm::product_of(plan.list(std::mem_fn(&Axis::getOutputs))));
  constexpr double perGuardedPixel = 6, perFilterVector = 80;
  return overlap() +
         tiles * (points * (inputs + results) * perVector +
                  outputs * perGuardedPixel) +
         (transformsFilters ? points * depth * results * perFilterVector : 0);
}

//===----------------------------------------------------------------------===//
// Choosing
//===----------------------------------------------------------------------===//

/// The first leaves the axis as it is.
static SmallVector<Axis, 4> listChoices(const Convolution::Axis &axis) {
  int64_t window = axis.tap.extent.getConstantTerm();
  SmallVector<Axis, 4> choices = {{axis, {}, window}};
  int64_t taps = axis.stride ? llvm::divideCeil(window, axis.stride) : 1;
  for (int64_t points = 4; taps > 1 && points <= Transform::maxPoints;
       points += 2)
    if (points > taps)
      choices.push_back({axis, {points, taps}, axis.stride});
  return choices;
}

/// The direct form's longer sums have errors of their own, against which
/// the growth counts. docs/performance.md has the errors that this limit gives.
static bool isAccurate(const Plan &plan) {
  double growth = 1;
  for (const Axis &axis : plan.axes)
    growth *= axis.getErrorGrowth() / std::sqrt(axis.taps);
  return growth <= 4;
}

std::optional<Plan> Plan::choose(const Convolution &conv,
                                 bool transformsFilters, int64_t forcedPoints) {
  auto sizes =
      asConstants({conv.group.extent, conv.getChannel().extent, conv.n.extent});
  if (!sizes || !asConstants(getExtents(conv.k)) || conv.axes.size() > 3 ||
      getTripCount(conv.k) == 0)
    return std::nullopt;
  std::vector<Plan> plans = {{conv, (*sizes)[0], (*sizes)[1], (*sizes)[2]}};
  for (const Convolution::Axis &axis : conv.axes)
    for (const Plan &shorter : std::exchange(plans, {}))
      for (const Axis &choice : listChoices(axis))
        plans.emplace_back(shorter).axes.push_back(choice);

  // Smaller groups were measured to gain nothing. Their guards would also often
  // find a window of zeros.
  constexpr int64_t leastInGroup = 48;
  Plan direct = plans.front();
  if (!forcedPoints && std::min(direct.channels, direct.features) <
                           (direct.groups > 1 ? leastInGroup : 2))
    return std::nullopt;

  // Larger weights and more rounding have to earn their place.
  TargetAttr target = getTarget(conv.nest);
  std::optional<Plan> best;
  double fewest =
      forcedPoints ? 0
                   : 0.85 * estimateCycles(direct, transformsFilters, target);
  for (Plan &plan : llvm::drop_begin(plans)) {
    // Both are unrolled.
    constexpr int64_t maxPoints = 64, maxPhases = 8;
    if (plan.countPoints() > maxPoints || plan.countPhases() > maxPhases)
      continue;
    plan.blockTiles = chooseBlock(plan, target);
    double cycles = estimateCycles(plan, transformsFilters, target) *
                    (1 + 0.002 * static_cast<double>(plan.countPoints()));
    if (forcedPoints)
      cycles = -static_cast<double>(
          llvm::count(plan.list(std::mem_fn(&Axis::points)), forcedPoints));
    if (cycles < fewest && (forcedPoints || isAccurate(plan))) {
      fewest = cycles;
      best = plan;
    }
  }
  return best;
}
