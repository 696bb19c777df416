// The gradients of pools and convolutions.

#include "Combiners.h"
#include "WinogradGradient.h"
#include "dlc/Dialect/Graph/Autodiff/Backward.h"

#include <numeric>

using namespace dlc;
using namespace dlc::graph;

using Ints = SmallVector<int64_t>;

namespace {
/// Where the windows of an operation lie.
struct Windows {
  /// Looks through a pad of the spatial axes, whose border needs no gradient.
  template <typename Op>
  Windows(Op op, Shape window, const Backward &backward)
      : padded(op.getInput()), input(padded), low(window.size(), 0),
        window(std::move(window)), strides(op.getStrides()),
        dilations(op.getDilations()),
        counts(getShape(op).drop_front().drop_back()) {
    auto pad = padded.getDefiningOp<PadOp>();
    if (!pad || backward.needs(pad.getFiller()) || !asConstants(pad.getLow()))
      return;
    ArrayRef<Dim> inner = getShape(pad.getInput()), outer = getShape(padded);
    if (inner.front() == outer.front() && inner.back() == outer.back()) {
      input = pad.getInput();
      low = *asConstants(pad.getLow().drop_front().drop_back());
    }
  }

  int64_t getRank() const { return std::ssize(window); }

  /// Views a tensor like the padded input as [batch, counts..., window...,
  /// channels].
  Expr unfold(GraphBuilder &b, Value x) const;

  Value padded;
  Value input;
  Ints low;
  Shape window;
  ArrayRef<int64_t> strides;
  ArrayRef<int64_t> dilations;
  ArrayRef<Dim> counts;
};
} // namespace

static Shape join(const Dim &batch, ArrayRef<Dim> first, ArrayRef<Dim> second,
                  const Dim &channels) {
  Shape shape = {batch};
  llvm::append_range(shape, first);
  llvm::append_range(shape, second);
  shape.push_back(channels);
  return shape;
}

/// Views `x`, which is [batch, spatial..., channels], with two groups of
/// spatial axes. `locate` gives a position in `x` from an index in each group.
static Expr viewTwice(GraphBuilder &b, Value x, ArrayRef<Dim> first,
                      ArrayRef<Dim> second,
                      function_ref<Dim(size_t, Dim, Dim)> locate) {
  Shape positions;
  for (size_t i : llvm::seq(first.size()))
    positions.push_back(
        locate(i, Dim::index(1 + i), Dim::index(1 + first.size() + i)));
  return {b, b.reindex(
                 x,
                 join(Dim::index(0), positions, {},
                      Dim::index(1 + 2 * first.size())),
                 join(getShape(x).front(), first, second, getShape(x).back()))};
}

Expr Windows::unfold(GraphBuilder &b, Value x) const {
  return viewTwice(b, x, counts, window, [&](size_t i, Dim number, Dim tap) {
    return number * strides[i] + tap * dilations[i];
  });
}

//===----------------------------------------------------------------------===//
// Pools
//
// Each element of the input adds up what it gets from the few windows that
// could hold it, so nothing is scattered.
//===----------------------------------------------------------------------===//

namespace {
/// Tensors here are [batch, positions..., candidate windows..., channels].
class Candidates {
public:
  Candidates(GraphBuilder &b, const Windows &w)
      : b(b), w(w), sizes(getShape(w.input).drop_front().drop_back()) {
    for (int64_t i : llvm::seq(w.getRank())) {
      Dim most = ceilDiv((w.window[i] - 1) * w.dilations[i] + 1, w.strides[i]);
      reach.push_back(most == 1 ? most : min(most, w.counts[i]));
    }
  }

  /// Of a tensor with an element for each window.
  Expr ofWindow(Value y) const {
    return viewTwice(
        b, y, sizes, reach, [&](size_t i, Dim position, Dim number) {
          Dim first =
              floorDiv(position + w.low[i], w.strides[i]) - (reach[i] - 1);
          IndexRanges ranges = {{1 + i, sizes[i]}};
          return min(max(first, 0, ranges), w.counts[i] - reach[i], ranges) +
                 number;
        });
  }
  /// Of a tensor like the padded input.
  Expr ofElement(Value x) const {
    return viewTwice(
        b, x, sizes, Shape(reach.size(), 1),
        [&](size_t i, Dim position, Dim) { return position + w.low[i]; });
  }

  /// Whether the element is in the window.
  Expr holds() const {
    Expr all(b, b.scalar(b.getI1Type(), 1));
    for (int64_t i : llvm::seq(w.getRank())) {
      if (w.window[i] == w.strides[i] && w.dilations[i] == 1 &&
          w.counts[i] * w.strides[i] == getShape(w.padded)[i + 1])
        continue;
      auto getIndex = [&](ArrayRef<Dim> spatial) {
        Shape shape = join(1, spatial, {}, 1);
        return b.broadcastTo(iotaAlong(b, shape, i + 1), shape);
      };
      Expr position =
          ofElement(getIndex(getShape(w.padded).drop_front().drop_back()));
      Expr offset = position - ofWindow(getIndex(w.counts)) * w.strides[i];
      all = all & (offset >= 0) & (offset < w.window[i] * w.dilations[i]) &
            (offset % w.dilations[i]).equals(0);
    }
    return all;
  }

private:
  GraphBuilder &b;
  const Windows &w;
  ArrayRef<Dim> sizes;
  Shape reach;
};
} // namespace

void Backward::propagate(PoolOp op, const Expr &g) {
  Windows w(op, Shape(op.getWindow()), *this);
  Candidates candidates(b, w);
  Ints taps = llvm::to_vector(llvm::seq(w.getRank() + 1, 2 * w.getRank() + 1));
  Expr x(b, w.padded);

  auto getTerms = [&] {
    Expr share = candidates.ofWindow(g);
    auto pool = [&](Combiner combiner, Value terms) {
      return candidates.ofWindow(
          b.pool(combiner, terms, op.getWindow(), w.strides, w.dilations));
    };
    if (op.getCombiner() == Combiner::Prod) {
      Expr product = pool(Combiner::Prod, dropZero(x));
      Expr zeros = pool(Combiner::Sum, countZero(x));
      share = share * multiplyOthers(candidates.ofElement(x), product, zeros);
    }
    if (op.getCombiner() == Combiner::Sum || op.getCombiner() == Combiner::Prod)
      return candidates.holds().select(share, 0);

    ArrayRef<Dim> plane = getShape(x).drop_front().drop_back();
    Type type = provablyLessEqual(product(plane), INT32_MAX) ? b.getI32Type()
                                                             : b.getI64Type();
    Expr number =
        Expr(b, b.iota(product(plane))).to(type).reshape(join(1, plane, {}, 1));
    Expr extreme(
        b, b.reshape(op, join(getShape(x).front(), w.counts,
                              Shape(w.getRank(), 1), getShape(x).back())));
    Expr isWinner = isExtreme(w.unfold(b, x), extreme);
    Expr winner =
        isWinner.select(w.unfold(b, number), b.identity(Combiner::Min, type))
            .reduce(Combiner::Min, taps)
            .reshape(getShape(op));
    Expr own = candidates.ofElement(number);
    return own.equals(candidates.ofWindow(winner)).select(share, 0);
  };
  add(w.input, [&] { return getTerms().sum(taps).reshape(getShape(w.input)); });
}

//===----------------------------------------------------------------------===//
// Convolutions
//===----------------------------------------------------------------------===//

namespace {
/// With stride s, the elements `q * s + r` of the input, for one r, all meet
/// the same taps. Their gradient is a convolution of the result's with those
/// alone.
struct Phase {
  /// The last of the taps, which are taken backwards.
  int64_t lastTap = 0;
  int64_t taps = 0;
  /// The window in which element r meets that tap.
  int64_t firstWindow = 0;
};

class InputGradient {
public:
  InputGradient(GraphBuilder &b, const Windows &w, int64_t groups);
  Value build(Value g, Value filter);

private:
  Value convolvePhases(Value g, Value filter, int64_t i);

  GraphBuilder &b;
  const Windows &w;
  int64_t groups;
  /// For each axis.
  SmallVector<SmallVector<Phase>> phases;
  Shape lengths;
  Ints tapSteps, windowSteps;
  /// Zeros around the result's gradient.
  Shape low, high;
};
} // namespace

InputGradient::InputGradient(GraphBuilder &b, const Windows &w, int64_t groups)
    : b(b), w(w), groups(groups), low(w.getRank() + 2, 0), high(low) {
  for (int64_t i : llvm::seq(w.getRank())) {
    int64_t stride = w.strides[i], dilation = w.dilations[i];
    // A border that holds a whole window may be all that there is.
    Dim size = getShape(w.input)[i + 1];
    bool mayBeEmpty = !provablyLessEqual(getShape(w.padded)[i + 1] - size,
                                         (w.window[i] - 1) * dilation);
    lengths.push_back(ceilDiv(mayBeEmpty ? max(size, 1) : size, stride));
    tapSteps.push_back(stride / std::gcd(stride, dilation));
    windowSteps.push_back(dilation / std::gcd(stride, dilation));
    phases.emplace_back(stride);
    for (int64_t tap : llvm::seq(w.window[i].getConstantTerm())) {
      int64_t offset = tap * dilation - w.low[i];
      int64_t window = -llvm::divideFloorSigned(offset, stride);
      Phase &phase = phases.back()[offset + window * stride];
      phase = {tap, phase.taps + 1, window};
      low[i + 1] = max(low[i + 1], -window);
      high[i + 1] = max(high[i + 1], lengths.back() + window - w.counts[i]);
    }
  }
}

/// Gives [batch, q, r, q, r, ..., channels], with all phases from axis `i` on.
Value InputGradient::convolvePhases(Value g, Value filter, int64_t i) {
  Shape shape = {getShape(g).front()};
  for (int64_t axis : llvm::seq(w.getRank()))
    shape.append({lengths[axis], axis > i ? w.strides[axis] : 1});
  shape.push_back(getShape(filter).back());
  if (i == w.getRank())
    return b.reshape(b.conv(g, filter, Ints(i, 1), windowSteps, groups), shape);

  Values parts;
  for (auto [lastTap, taps, firstWindow] : phases[i]) {
    if (taps == 0) {
      parts.push_back(fill(b, getElementType(g), 0, shape));
      continue;
    }
    Value reached = b.sliceAxis(g, i + 1, low[i + 1] + firstWindow,
                                lengths[i] + (taps - 1) * windowSteps[i]);
    parts.push_back(convolvePhases(
        reached, b.sliceAxis(filter, i, lastTap, taps, -tapSteps[i]), i + 1));
  }
  return b.concat(parts, 2 * i + 2);
}

Value InputGradient::build(Value g, Value filter) {
  // Within each group, channels and features change places.
  int64_t rank = w.getRank();
  Dim channels = getShape(filter)[rank];
  Dim features = floorDiv(getShape(filter).back(), groups);
  Shape shape = w.window;
  shape.append({channels, groups, features});
  Ints order = llvm::to_vector(llvm::seq(rank + 3));
  std::swap(order[rank], order[rank + 2]);
  filter = b.transpose(b.reshape(filter, shape), order);
  shape.truncate(rank);
  shape.append({features, channels * groups});
  filter = b.reshape(filter, shape);

  Shape whole(getShape(w.input));
  for (int64_t i : llvm::seq(rank))
    whole[i + 1] = lengths[i] * w.strides[i];
  g = b.pad(g, b.scalar(getElementType(g), 0), low, high);
  return b.reshape(convolvePhases(g, filter, 0), whole);
}

static Value getFilterGradient(GraphBuilder &b, const Windows &w, const Expr &g,
                               ArrayRef<Dim> filter, int64_t groups) {
  Dim batch = getShape(g).front(), pixels = product(w.counts);
  Dim taps = product(w.window), channels = filter.end()[-2];
  Dim features = floorDiv(filter.back(), groups);
  Expr patches = w.unfold(b, w.padded);

  // With one channel in each group, vectors can only run across the groups.
  if (channels == 1 && groups > 1) {
    Shape shape = join(batch, w.counts, {taps, groups}, 1);
    Expr terms = patches.reshape(shape);
    terms = terms * g.reshape(join(batch, w.counts, {1, groups}, features));
    return terms.sum(llvm::to_vector(llvm::seq(w.getRank() + 1)))
        .reshape(filter);
  }

  // A small filter is too few tiles to share, so each image gets its own.
  constexpr int64_t smallFilter = 2048;
  bool isPerImage = provablyLessEqual(product(filter), smallFilter);
  Dim parts = isPerImage ? batch : 1,
      depth = isPerImage ? pixels : batch * pixels;
  Value lhs = b.reshape(
      b.transpose(patches.reshape({parts, depth, taps, groups, channels}),
                  {0, 3, 2, 4, 1}),
      {parts, groups, taps * channels, depth});
  Value rhs = b.moveAxis(g.reshape({parts, depth, groups, features}), 2, 1);
  Expr sums(b, b.moveAxis(b.matmul(lhs, rhs), 1, 2));
  return sums.sum(0).reshape(filter);
}

void Backward::propagate(ConvOp op, const Expr &g) {
  b.precision = op.getPrecisionAttr();
  ArrayRef<Dim> filter = getShape(op.getFilter());
  Windows w(op, Shape(filter.drop_back(2)), *this);
  if (needs(w.input) && !asConstants(w.window)) {
    b.fail("cannot differentiate a convolution whose window is dynamic");
    return;
  }
  add(w.input, [&] {
    return InputGradient(b, w, op.getGroups()).build(g, op.getFilter());
  });
  add(op.getFilter(), [&] {
    auto buildPlain = [&] {
      return getFilterGradient(b, w, g, filter, op.getGroups());
    };
    Value fast = getWinogradFilterGradient(b, op, g, buildPlain);
    return fast ? fast : buildPlain();
  });
}
