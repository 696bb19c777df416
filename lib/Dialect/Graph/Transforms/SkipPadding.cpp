// Splits convolutions that mostly meet padding, so that they multiply none.

#include "dlc/Dialect/Graph/Builder/Idioms.h"
#include "dlc/Dialect/Graph/Evaluator/Tensor.h"
#include "dlc/Dialect/Graph/Transforms/Matchers.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "dlc/Dialect/Sym/IR/SymOps.h"

namespace dlc::graph {
#define GEN_PASS_DEF_SKIPPADDINGPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

namespace {
/// The box of outputs for which one tap reads the image.
struct Reach {
  int64_t tap;
  Shape firstInput, firstOutput, shape;
};
} // namespace

static Reach findReach(ConvOp op, PadOp pad, int64_t tap) {
  ArrayRef<Dim> image = getShape(pad.getInput()), output = getShape(op);
  Reach reach{tap, Shape(image.size(), 0), Shape(image.size(), 0),
              Shape(image)};
  for (size_t axis : llvm::reverse(llvm::seq<size_t>(1, image.size() - 1))) {
    int64_t window = getShape(op.getFilter())[axis - 1].getConstantTerm();
    Dim shift = tap % window * op.getDilations()[axis - 1] - pad.getLow()[axis];
    tap /= window;
    reach.firstInput[axis] = min(max(shift, 0), image[axis]);
    reach.firstOutput[axis] = min(max(-shift, 0), output[axis]);
    reach.shape[axis] = min(image[axis] - reach.firstInput[axis],
                            output[axis] - reach.firstOutput[axis]);
  }
  return reach;
}

/// Zero times infinity is not zero.
static bool isFiniteConstant(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  if (!constant)
    return false;
  Tensor tensor = Tensor::view(constant);
  return llvm::all_of(llvm::seq(tensor.getNumElements()), [&](int64_t i) {
    return std::isfinite(tensor.getAsDouble(i));
  });
}

static Value splitByTaps(ConvOp op, GraphBuilder &builder) {
  auto pad = op.getInput().getDefiningOp<PadOp>();
  auto filter = asConstants(getShape(op.getFilter()));
  ArrayRef<Dim> output = getShape(op);
  if (!pad || !filter || matchSplat(pad.getFiller()) != 0.0 ||
      !getElementType(op).isFloat() || op.getGroups() != 1 ||
      llvm::product_of(op.getStrides()) != 1 ||
      getShape(pad.getInput()).front() != output.front() ||
      getShape(pad.getInput()).back() != getShape(pad).back())
    return nullptr;

  int64_t taps = llvm::product_of(ArrayRef(*filter).drop_back(2)),
          channels = filter->end()[-2];
  auto countPixels = [&](ArrayRef<Dim> shape) {
    return estimate(op, product(shape.drop_back()), output);
  };
  std::vector<Reach> reaches;
  int64_t useful = 0;
  for (int64_t tap : llvm::seq(taps)) {
    Reach reach = findReach(op, pad, tap);
    useful += countPixels(reach.shape);
    if (product(reach.shape) != 0)
      reaches.push_back(reach);
  }
  // With less padding, Winograd saves more. Adding up the parts costs about as
  // much as 16 more channels would.
  constexpr int64_t maxParts = 27;
  int64_t whole = taps * countPixels(output), parts = std::ssize(reaches);
  bool isDilated = llvm::product_of(op.getDilations()) > 1;
  if (parts == 0 || parts > maxParts ||
      3 * useful > (isDilated ? 2 : 1) * whole ||
      (whole - useful) * channels < 16 * (parts - 1) * countPixels(output) ||
      !isFiniteConstant(op.getFilter()))
    return nullptr;

  // The last part takes in the sum as its epilogue, if it needs no padding.
  llvm::sort(reaches, [&](const Reach &a, const Reach &b) {
    return std::pair(countPixels(a.shape), a.tap) <
           std::pair(countPixels(b.shape), b.tap);
  });
  builder.precision = op.getPrecisionAttr();
  Value weights =
      builder.reshape(op.getFilter(), {taps, channels, output.back()});
  Value sum;
  for (const Reach &reach : reaches) {
    Value pixels =
        builder.slice(pad.getInput(), reach.firstInput,
                      SmallVector<int64_t>(output.size(), 1), reach.shape);
    Value part = padTo(
        builder, builder.matmul(pixels, pick(builder, weights, 0, reach.tap)),
        reach.firstOutput, output);
    sum = sum ? builder.apply(Fn::Add, {sum, part}) : part;
  }
  return sum;
}

namespace {
struct SkipPaddingPass : graph::impl::SkipPaddingPassBase<SkipPaddingPass> {
  void runOnOperation() override {
    if (failed(applyRules(getOperation(), splitByTaps)))
      signalPassFailure();
  }
};
} // namespace
