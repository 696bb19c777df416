// The import rule for NonMaxSuppression.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

using Values = GraphBuilder::Values;

/// [batch, boxes, 4] as [batch, 2, 2, boxes]: the low and the high corner.
static Value getCorners(GraphBuilder &b, Node &node) {
  Expr boxes = expectRank(b, node.getInput(), 3, "boxes");
  ArrayRef<Dim> shape = getShape(boxes);
  Expr pairs(b, b.moveAxis(boxes.reshape({shape[0], shape[1], 2, 2}), 1, 3));
  Expr first = pairs.slice(1, 0, 1);
  Expr second = pairs.slice(1, 1, 1);
  if (node.getFlag("center_point_box"))
    return b.concat({first - second / 2, first + second / 2}, 1);
  return b.concat({first.atMost(second), first.atLeast(second)}, 1);
}

// One instruction each, unlike those that pass on a NaN. A box with one
// overlaps nothing anyway.
static Expr getLarger(const Expr &x, const Expr &y) {
  return (x < y).select(y, x);
}
static Expr getSmaller(const Expr &x, const Expr &y) {
  return (y < x).select(y, x);
}

namespace {
/// Each member has an element for each box.
struct Boxes {
  /// From corners as [2, 2, boxes].
  static Boxes get(GraphBuilder &b, Value corners) {
    auto take = [&](int64_t corner, int64_t axis) {
      return pick(b, pick(b, corners, 0, corner), 0, axis);
    };
    return {take(0, 0), take(0, 1), take(1, 0), take(1, 1)};
  }
  /// As a column, so that each can meet all of some others.
  Boxes toColumn(GraphBuilder &b) const {
    return {insertAxis(b, top, 1), insertAxis(b, left, 1),
            insertAxis(b, bottom, 1), insertAxis(b, right, 1)};
  }
  Expr getArea() const {
    Expr zero = top.lift(0);
    return getLarger(bottom - top, zero) * getLarger(right - left, zero);
  }
  Expr overlaps(const Boxes &other, Value threshold) const {
    Expr shared =
        Boxes{getLarger(top, other.top), getLarger(left, other.left),
              getSmaller(bottom, other.bottom), getSmaller(right, other.right)}
            .getArea();
    return (shared > 0) &
           (shared / (getArea() + other.getArea() - shared) > threshold);
  }

  Expr top, left, bottom, right;
};
} // namespace

/// Which of the boxes that are `open` survive: those that no earlier survivor
/// overlaps. Each step settles at least one more, and a few usually settle all.
static Expr findSurvivors(GraphBuilder &b, const Boxes &boxes, const Expr &open,
                          Value threshold) {
  Dim count = getShape(open).front();
  Expr position(b, b.iota(count));
  Expr hides = boxes.toColumn(b).overlaps(boxes, threshold) &
               (insertAxis(b, position, 1) < position);
  auto step = [&](const Dim &, ValueRange last) {
    Expr next =
        open &
        ~flatten(b,
                 (hides & insertAxis(b, last[0], 1)).reduce(Combiner::Max, 0));
    b.continueIf(
        b.bind(next.apply(Fn::Xor, last[0]).reduce(Combiner::Max, 0)).front());
    return Values{next};
  };
  return {b, b.loop(count, open, step).front()};
}

/// Takes corners as [2, 2, boxes], and the candidates among them, best first.
/// Each block of those first meets all that have been kept, in one kernel.
static Value suppress(GraphBuilder &b, Value corners, Value candidates,
                      const Dim &limit, Value threshold) {
  constexpr int64_t blockSize = 256;
  Dim count = getShape(candidates).front();
  auto step = [&](const Dim &number, ValueRange carried) {
    Value kept = carried.front();
    Dim first = number * blockSize,
        room = max(limit - getShape(kept).front(), 0);
    Value block =
        b.sliceAxis(candidates, 0, first, min(count - first, blockSize));
    Boxes boxes = Boxes::get(b, b.gather(corners, block, 2));
    Expr isHidden = Boxes::get(b, b.gather(corners, kept, 2))
                        .toColumn(b)
                        .overlaps(boxes, threshold)
                        .reduce(Combiner::Max, 0);
    Expr survives =
        findSurvivors(b, boxes, ~flatten(b, isHidden), threshold).toIndex();
    Dim taken = min(b.bind(survives.sum(0)).front(),
                    min(room, getShape(block).front()));
    b.continueIf(room - taken);
    return Values{
        b.concat({kept, b.gather(block, b.sort(1 - survives, taken), 0)}, 0)};
  };
  return b
      .loop(ceilDiv(count, blockSize), fill(b, b.getI64Type(), 0, {0}), step)
      .front();
}

static Value importNonMaxSuppression(GraphBuilder &b, Node &node) {
  Value corners = getCorners(b, node);
  Value scores = expectRank(b, node.getInput(1), 3, "scores");
  Dim classes = getShape(scores)[1];
  Shape shape = {getShape(corners).front(), classes, getShape(corners).back()};
  scores = b.conform(scores, shape, "there must be a score for each box");
  scores = b.reshape(scores, {shape[0] * classes, shape[2]});

  constexpr StringRef limitName = "max_output_boxes_per_class";
  Dim limit = node.has(limitName) ? max(node.getBound(limitName), 0) : 0;
  Value overlap = node.has("iou_threshold") ? node.getScalar("iou_threshold")
                                            : scalarLike(b, scores, 0);
  Value least = node.getScalar("score_threshold");

  auto addClass = [&](const Dim &step, ValueRange selected) {
    Dim image = floorDiv(step, classes);
    Expr row = pick(b, scores, 0, step);
    Dim count = shape[2];
    if (least) {
      Expr isLikely = row > least;
      count = b.bind(isLikely.toIndex().sum(0)).front();
      row = isLikely.select(row, -HUGE_VAL);
    }
    Value order = b.sort(row, count, /*isDescending=*/true);
    Value kept = suppress(b, pick(b, corners, 0, image), order, limit, overlap);
    auto repeat = [&](const Dim &value) {
      return b.broadcastTo(b.sizes(value, {}), getShape(kept));
    };
    Value rows =
        stack(b, {repeat(image), repeat(step - image * classes), kept});
    return Values{b.concat({selected.front(), rows}, 0)};
  };
  return b
      .loop(shape[0] * classes, fill(b, b.getI64Type(), 0, {0, 3}), addClass)
      .front();
}

ArrayRef<Rule> onnx_import::getDetectionRules() {
  static constexpr Rule rules[] = {
      {"NonMaxSuppression", importNonMaxSuppression},
  };
  return rules;
}
