// Computes convolutions with fewer multiplications.

#include "Guards.h"
#include "Rewriter.h"
#include "dlc/Target/CPU/Passes.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/SaveAndRestore.h"

namespace dlc::cpu {
#define GEN_PASS_DEF_WINOGRADPASS
#include "dlc/Target/CPU/Passes.h.inc"
} // namespace dlc::cpu

using namespace dlc;
using namespace dlc::cpu::winograd;
using namespace dlc::kernel;
using program::Launch;
namespace arith = mlir::arith;

namespace {
/// A convolution that is to be rewritten.
struct Candidate : Plan {
  static std::optional<Candidate> match(Launch launch, int64_t forcedPoints);

  void divertSinglePixels(mlir::SymbolTable &symbols);
  Value transformFilters(mlir::SymbolTable &symbols);
  Value findPoison(mlir::ImplicitLocOpBuilder builder,
                   mlir::SymbolTable &symbols);
  /// Zero past the end of the window.
  Value loadTap(mlir::ImplicitLocOpBuilder &builder, Launch reader,
                ArrayRef<int64_t> position);
  Dim getFeature() const {
    return linearize(getIndices({conv.group, conv.n}), {groups, features});
  }

  Launch launch;
  /// A constant or state, as [taps][channels][features], or a variable.
  Value filters;
};

class WinogradPass : public cpu::impl::WinogradPassBase<WinogradPass> {
public:
  using Base::Base;

private:
  void runOnOperation() override;
};
} // namespace

void WinogradPass::runOnOperation() {
  mlir::SymbolTable symbols(getOperation());
  auto launches = program::getLaunches(symbols);
  if (failed(launches))
    return signalPassFailure();

  // Layers that share fixed filters share the transformed ones too.
  DenseMap<Value, std::map<SmallVector<int64_t>, Value>> shared;
  for (Launch launch : *launches) {
    std::optional<Candidate> found = Candidate::match(launch, forcedPoints);
    if (!found)
      continue;
    SmallVector<int64_t> form = {found->groups, found->channels,
                                 found->features};
    for (const Axis &axis : found->axes)
      form.append(
          {axis.points, axis.phases, axis.tap.extent.getConstantTerm()});
    Value &weights = shared[found->filters][form];
    if (!weights || found->filters.getDefiningOp<program::VariableOp>())
      weights = found->transformFilters(symbols);
    found->divertSinglePixels(symbols);
    rewrite(*found, launch, weights, symbols);
    launch.erase(symbols);
  }
}

/// Empty unless it is a constant.
static ArrayRef<float> getKnownWeights(Value buffer) {
  auto constant = buffer.getDefiningOp<program::ConstantOp>();
  if (!constant)
    return {};
  return {reinterpret_cast<const float *>(constant.getBytes().data()),
          constant.getBytes().size() / sizeof(float)};
}

std::optional<Candidate> Candidate::match(Launch launch, int64_t forcedPoints) {
  std::optional<Convolution> conv =
      Convolution::match(launch.function.getNest());
  if (!conv)
    return std::nullopt;
  DotOp dot = conv->getDot();
  Value filters = launch.getBuffer(dot.getRhs());
  bool isTrained = filters && filters.getDefiningOp<program::VariableOp>();
  SmallVector<Loop> dense = conv->k;
  dense.append({conv->group, conv->n});
  if (!(isTrained || (launch.isFixed(dot.getRhs()) &&
                      dot.getRhsOffset() ==
                          linearize(getIndices(dense), getExtents(dense)))) ||
      conv->rhs.offset != dot.getRhsOffset() ||
      !getElementType(dot.getLhs()).isF32() ||
      !getElementType(dot.getRhs()).isF32() || !dot.getTerm().empty())
    return std::nullopt;
  std::optional<Plan> plan = Plan::choose(*conv, isTrained, forcedPoints);
  if (!plan)
    return std::nullopt;

  if (ArrayRef<float> known = getKnownWeights(filters); !known.empty())
    if (!llvm::all_of(known, [](float x) { return std::abs(x) < 1e30F; }) ||
        hasDesignedFilter(
            known.take_front(getTripCount(dense).getConstantTerm()),
            plan->channels, plan->groups * plan->features))
      return std::nullopt;
  return Candidate{*plan, launch, filters};
}

/// An image of one pixel would cost a whole tile, and needs one tap. Dropping
/// the others takes weights that are known to be finite.
void Candidate::divertSinglePixels(mlir::SymbolTable &symbols) {
  std::optional<ArrayRef<int64_t>> centre = conv.getDot().getCentre();
  Dim pixels = 1;
  for (const Axis &axis : axes)
    pixels *= axis.pixel.extent;
  if (!centre || conv.image.extent == 1 || getKnownWeights(filters).empty() ||
      provablyLessEqual(2, pixels))
    return;
  Dim distance = max(pixels - 1, 1 - pixels);
  Launch version = launch.clone(symbols);
  version.restrict(1 - distance);
  launch.restrict(distance);

  IndexMap fixed;
  for (auto [axis, tap] : llvm::zip_equal(axes, *centre))
    fixed.insert({{axis.pixel.id, 0}, {axis.tap.id, tap}});
  substituteIndices(version.function.getNest(), fixed);
  version.function.walk([&](Nest nest) {
    setLoops(nest,
             llvm::filter_to_vector(getLoops(nest), [&](const Loop &loop) {
               return !fixed.contains(loop.id);
             }));
  });
}

/// Each position in a shape, in row-major order.
static SmallVector<SmallVector<int64_t>>
listPositions(ArrayRef<int64_t> shape) {
  return llvm::map_to_vector(
      llvm::seq(llvm::product_of(shape)), [&](int64_t number) {
        return mlir::delinearize(number, mlir::computeStrides(shape));
      });
}

Value Candidate::loadTap(mlir::ImplicitLocOpBuilder &builder, Launch reader,
                         ArrayRef<int64_t> position) {
  IndexMap taps;
  for (auto [axis, tap] : llvm::zip_equal(axes, position)) {
    if (tap >= axis.tap.extent.getConstantTerm())
      return arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
    taps[axis.tap.id] = tap;
  }
  return LoadOp::create(builder,
                        Access{reader.getArgument(filters),
                               substituteIndices(conv.rhs.offset, taps)});
}

/// For each feature, NaN if its filter turns out to be designed, and else 0.
/// Added to a tap, the NaN sends all tiles to the direct form.
Value Candidate::findPoison(mlir::ImplicitLocOpBuilder builder,
                            mlir::SymbolTable &symbols) {
  Value poison = program::AllocOp::create(builder, filters.getType(),
                                          Dim(groups * features), {});
  Launch test = Launch::create(builder, builder.getLoc(), symbols, "filters");
  test.enterLoops(builder, {conv.group, conv.n});
  Value isDesigned = emitIsDesigned(builder, conv.getChannel(), [&] {
    return llvm::map_to_vector(
        listPositions(*asConstants(getExtents(ArrayRef(conv.k).drop_back()))),
        [&](ArrayRef<int64_t> position) {
          return loadTap(builder, test, position);
        });
  });
  Value nan = arith::ConstantOp::create(builder, builder.getF32FloatAttr(NAN));
  Value zero = arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
  StoreOp::create(builder,
                  arith::SelectOp::create(builder, isDesigned, nan, zero),
                  test.getArgument(poison), getFeature());
  return poison;
}

Value Candidate::transformFilters(mlir::SymbolTable &symbols) {
  mlir::ImplicitLocOpBuilder builder(filters.getLoc(), launch.op);
  if (filters.getDefiningOp<program::PreparedOp>())
    builder.setInsertionPointAfter(
        *launch.op->getParentOfType<program::EntryOp>()
             .getOps<program::PrepareOp>()
             .begin());
  llvm::SaveAndRestore keepFilters(filters);
  llvm::SaveAndRestore keepOffset(conv.rhs.offset);
  // The gradient of an input reads its filters transposed. One copy is quicker
  // than gathering them for the test and again for the transform.
  if (conv.rhs.offset.getStride(conv.n.id) != 1) {
    SmallVector<Loop> dense = conv.k;
    dense.append({conv.group, conv.n});
    Dim offset = linearize(getIndices(dense), getExtents(dense));
    filters =
        program::Copy{
            {filters, conv.rhs.offset}, dense, offset, getTripCount(dense)}
            .create(builder, symbols, "filters");
    conv.rhs.offset = offset;
  }
  // Constants have been tested already.
  Value poison =
      getKnownWeights(filters).empty() ? findPoison(builder, symbols) : nullptr;
  Shape shape = {groups, countPoints(), countPhases(), channels, features};
  Value result =
      program::AllocOp::create(builder, filters.getType(), product(shape), {});
  Launch writer = Launch::create(builder, builder.getLoc(), symbols, "filters");
  SmallVector<Loop> loops = {conv.group, conv.getChannel(), conv.n};
  Shape index = getIndices(loops);
  writer.enterLoops(builder, ArrayRef(loops).drop_front(groups == 1));

  for (auto [number, phase] :
       llvm::enumerate(listPositions(list(std::mem_fn(&Axis::phases))))) {
    SmallVector<Value> taps;
    for (SmallVector<int64_t> &position :
         listPositions(list(std::mem_fn(&Axis::taps)))) {
      for (auto [axis, tap, ownPhase] : llvm::zip_equal(axes, position, phase))
        tap = axis.getTap(tap, ownPhase);
      taps.push_back(loadTap(builder, writer, position));
    }
    if (poison)
      taps.front() = arith::AddFOp::create(
          builder, taps.front(),
          LoadOp::create(builder,
                         Access{writer.getArgument(poison), getFeature()}));
    for (auto [point, value] :
         llvm::enumerate(transformFilter(builder, getTransforms(), taps)))
      StoreOp::create(
          builder, value, writer.getArgument(result),
          linearize({index[0], static_cast<int64_t>(point),
                     static_cast<int64_t>(number), index[1], index[2]},
                    shape));
  }
  return writer.foldIfKnown(symbols);
}
