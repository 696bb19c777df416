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

static Expr getArea(const Expr &low, const Expr &high) {
  Expr sides = (high - low).atLeast(0);
  return sides.slice(1, 0, 1) * sides.slice(1, 1, 1);
}

/// Takes corners as [2, 2, boxes], best box first, and gives the positions of
/// those that survive. Each step keeps one, and drops all that overlap it.
static Value suppress(GraphBuilder &b, Expr corners, const Dim &limit,
                      Value threshold) {
  Dim count = getShape(corners).back();
  Expr low = corners.slice(0, 0, 1);
  Expr high = corners.slice(0, 1, 1);
  Expr areas = getArea(low, high);
  Expr position(b, b.iota(count));

  // A dropped box has `count` in place of its position.
  auto step = [&](const Dim &, ValueRange carried) {
    Value best = carried[1];
    auto ofBest = [&](Value x) { return b.gather(x, best, 2); };
    Expr shared = getArea(low.atLeast(ofBest(low)), high.atMost(ofBest(high)));
    Expr overlaps =
        (shared > 0) & (shared / (areas + ofBest(areas) - shared) > threshold);
    Expr left =
        (~flatten(b, overlaps) & (position > best)).select(carried[0], count);
    Expr next = left.reduce(Combiner::Min, 0);
    b.continueIf(b.bind(next < count).front());
    return Values{left, next, best};
  };
  return flatten(
      b,
      b.loop(min(limit, count), {position, listSizes(b, Dim(0))}, step).back());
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
    Expr candidates(b, b.gather(pick(b, corners, 0, image), order, 2));
    Value kept = b.gather(order, suppress(b, candidates, limit, overlap), 0);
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
