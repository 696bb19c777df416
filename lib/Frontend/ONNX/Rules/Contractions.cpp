// Import rules for matrix products, determinants and Einsum.

#include "Rules.h"
#include "llvm/ADT/StringExtras.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

static Value importMatMul(GraphBuilder &b, Node &node) {
  return b.matmul(node.getInput(0), node.getInput(1));
}

Value onnx_import::multiplyAndAdd(GraphBuilder &b, Node &node) {
  auto getMatrix = [&](size_t position, StringRef transposes) {
    Value x = node.getInput(position);
    int64_t rank = getRank(x);
    if (rank != 2 && (position == 1 || node.getVersion() < 29))
      refuse("Gemm needs matrices, not " + toString(getShape(x)));
    return rank > 1 && node.getFlag(transposes)
               ? b.moveAxis(x, rank - 1, rank - 2)
               : x;
  };
  auto scale = [&](Value x, StringRef name) {
    double factor = node.getFloat(name);
    if (getElementType(x).isInteger() && factor != std::trunc(factor))
      refuse("'" + name + "' must be whole for integers");
    return factor == 1 ? x : b.apply(Fn::Mul, x, factor);
  };
  Value lhs = getMatrix(0, "transA");
  Value result = scale(b.matmul(lhs, getMatrix(1, "transB")), "alpha");
  Value bias = node.getInput(2);
  if (!bias || node.getFloat("beta") == 0)
    return result;
  return b.apply(
      Fn::Add, {result, b.broadcastTo(scale(bias, "beta"), getShape(result))});
}

static Value importFusedMatMul(GraphBuilder &b, Node &node) {
  auto orient = [&](size_t position, StringRef name) {
    Value x = node.getInput(position);
    int64_t rank = getRank(x);
    if (rank > 2 && node.getFlag(("transBatch" + name).str()))
      x = b.moveAxis(x, 0, rank - 2);
    return rank > 1 && node.getFlag(("trans" + name).str())
               ? b.moveAxis(x, rank - 1, rank - 2)
               : x;
  };
  Value lhs = orient(0, "A");
  return b.apply(Fn::Mul, b.matmul(lhs, orient(1, "B")),
                 node.getFloat("alpha", 1));
}

/// From the differences, since expanding the square cancels for near points.
static Value importCDist(GraphBuilder &b, Node &node) {
  Expr lhs = expectRank(b, node.getInput(0), 2, "A"),
       rhs = expectRank(b, node.getInput(1), 2, "B");
  b.require(Relation::Eq, getShape(lhs)[1], getShape(rhs)[1],
            "the points have different dimensions");
  Expr difference = insertAxis(b, lhs, 2) - b.transpose(rhs, {1, 0});
  Expr squares = pick(b, (difference * difference).sum(1), 1, 0);
  return node.getChoice("metric", {"sqeuclidean", "euclidean"}) == "euclidean"
             ? squares.apply(Fn::Sqrt)
             : squares;
}

/// Gaussian elimination with partial pivoting, in double precision.
static Value importDet(GraphBuilder &b, Node &node) {
  ArrayRef<Dim> shape = getShape(node.getInputOfRank(2));
  Dim size = shape.back();
  b.require(Relation::Eq, shape.end()[-2], size, "the matrices are not square");
  Shape matrices = {product(shape.drop_back(2)), size, size};
  Expr x = Expr(b, node.getInput()).reshape(matrices).to(b.getF64Type());
  Expr row = iotaAlong(b, matrices, 1);

  auto eliminate = [&](const Dim &step, ValueRange carried) {
    Expr a(b, carried[0]);
    Expr chosen = findExtreme(
        b, Combiner::Max,
        (row >= step).select(a.slice(2, step, 1).apply(Fn::Abs), -1), 1);
    Expr source = row.equals(step).select(
        chosen, (~row.equals(chosen)).select(row, step));
    a = a.lift(b.gather(
        a, {iotaAlong(b, {matrices[0], size}, 0), pick(b, source, 2, 0)}, 0));
    Expr column = a.slice(2, step, 1);
    Expr pivot = column.slice(1, step, 1);
    Expr factor = ((row > step) & ~pivot.equals(0)).select(column / pivot, 0);
    return GraphBuilder::Values{a - factor * a.slice(1, step, 1),
                                carried[1] *
                                    chosen.equals(step).select(pivot, -pivot)};
  };
  Value ones = fill(b, b.getF64Type(), 1, {matrices[0], 1, 1});
  return Expr(b, b.loop(size, {x, ones}, eliminate).back())
      .reshape(shape.drop_back(2))
      .to(getElementType(node.getInput()));
}

//===----------------------------------------------------------------------===//
// Einsum
//===----------------------------------------------------------------------===//

/// A character for each axis. The axes that an ellipsis stands for have
/// characters below any letter, and the last of them is always the same.
using Labels = std::string;
static constexpr int64_t maxEllipsisRank = 'A' - 1;

namespace {
struct Labelled {
  Value value;
  Labels labels;

  Shape getSizes(StringRef wanted) const {
    return llvm::map_to_vector<4>(wanted, [&](char label) {
      return getShape(value)[labels.find(label)];
    });
  }
};
} // namespace

static Labels parseLabels(StringRef term, int64_t ellipsisRank) {
  auto [front, back] = term.split("...");
  if (!llvm::all_of(front, llvm::isAlpha) || !llvm::all_of(back, llvm::isAlpha))
    refuse("'" + term + "' is not a term of an equation");
  Labels labels = front.str();
  if (term.contains("..."))
    for (int64_t i : llvm::seq(-ellipsisRank, int64_t()))
      labels += static_cast<char>('A' + i);
  return labels + back.str();
}

/// The labels that are, or are not, among `others`.
static Labels filter(Labels labels, StringRef others, bool among) {
  llvm::erase_if(labels, [&](char c) { return others.contains(c) != among; });
  return labels;
}

static Value arrange(GraphBuilder &b, const Labelled &x, StringRef order) {
  return b.transpose(x.value, llvm::map_to_vector(order, [&](char label) {
                       return static_cast<int64_t>(x.labels.find(label));
                     }));
}

/// Takes the diagonal of axes with the same label.
static Labelled takeDiagonals(GraphBuilder &b, const Labelled &x) {
  Labels distinct;
  for (char label : x.labels)
    if (!llvm::is_contained(distinct, label))
      distinct += label;
  if (distinct == x.labels)
    return x;
  Value value = b.conform(x.value, x.getSizes(x.labels),
                          "axes with the same label have different sizes");
  Shape shape = x.getSizes(distinct);
  auto indices = llvm::map_to_vector(x.labels, [&](char label) -> Value {
    return iotaAlong(b, shape, static_cast<int64_t>(distinct.find(label)));
  });
  return {b.gather(value, indices, 0), distinct};
}

static Labelled sumAllBut(GraphBuilder &b, const Labelled &x,
                          StringRef needed) {
  Ints axes;
  for (int64_t axis : llvm::seq(std::ssize(x.labels)))
    if (!needed.contains(x.labels[axis]))
      axes.push_back(axis);
  Labels kept = filter(x.labels, needed, /*among=*/true);
  return {b.reshape(b.reduce(Combiner::Sum, x.value, axes), x.getSizes(kept)),
          kept};
}

/// Multiplies two operands with one matmul, keeping the `needed` labels.
static Labelled contract(GraphBuilder &b, Labelled x, Labelled y,
                         const Labels &needed) {
  x = sumAllBut(b, x, needed + y.labels);
  y = sumAllBut(b, y, needed + x.labels);
  Labels shared = filter(x.labels, y.labels, /*among=*/true);
  Labels batch = filter(shared, needed, /*among=*/true);
  Labels inner = filter(shared, needed, /*among=*/false);
  Labels rows = filter(x.labels, shared, /*among=*/false);
  Labels columns = filter(y.labels, shared, /*among=*/false);

  Shape batchSizes = b.broadcastShapes(x.getSizes(batch), y.getSizes(batch));
  Shape innerSizes = b.broadcastShapes(x.getSizes(inner), y.getSizes(inner));
  auto batched = [&](ArrayRef<Dim> first, ArrayRef<Dim> second) {
    return llvm::to_vector_of<Dim>(
        llvm::concat<const Dim>(batchSizes, first, second));
  };
  auto toMatrices = [&](Value value, ArrayRef<Dim> first,
                        ArrayRef<Dim> second) {
    return b.reshape(b.broadcastTo(value, batched(first, second)),
                     batched(product(first), product(second)));
  };
  Value lhs = toMatrices(arrange(b, x, batch + rows + inner), x.getSizes(rows),
                         innerSizes);
  Value rhs = toMatrices(arrange(b, y, batch + inner + columns), innerSizes,
                         y.getSizes(columns));
  return {b.reshape(b.matmul(lhs, rhs),
                    batched(x.getSizes(rows), y.getSizes(columns))),
          batch + rows + columns};
}

/// Without an arrow: the ellipsis, then the letters used once, in order.
static Labels getImplicitOutput(Labels all) {
  llvm::sort(all);
  Labels output;
  for (char label : all)
    if (llvm::isAlpha(label) ? llvm::count(all, label) == 1
                             : !output.ends_with(label))
      output += label;
  return output;
}

static Value importEinsum(GraphBuilder &b, Node &node) {
  std::string equation = node.getString("equation").str();
  llvm::erase(equation, ' ');
  auto [left, right] = StringRef(equation).split("->");
  SmallVector<StringRef> terms;
  left.split(terms, ',');
  if (terms.size() != node.getInputs().size())
    refuse("the equation must have a term for each input");
  if (constexpr size_t maxTerms = 64; terms.size() > maxTerms)
    refuse("the equation has more than " + Twine(maxTerms) + " terms");

  SmallVector<Labelled> operands;
  Labels all;
  int64_t ellipsisRank = 0;
  for (auto [term, input] : llvm::zip(terms, node.getInputs())) {
    int64_t rest = std::clamp<int64_t>(
        getRank(input) - std::ssize(parseLabels(term, 0)), 0, maxEllipsisRank);
    Labels labels = parseLabels(term, rest);
    if (std::ssize(labels) != getRank(input))
      refuse("'" + term + "' does not suit " + toString(getShape(input)));
    ellipsisRank = std::max(ellipsisRank, rest);
    all += labels;
    operands.push_back(takeDiagonals(b, {input, labels}));
  }
  Labels output = left == equation ? getImplicitOutput(all)
                                   : parseLabels(right, ellipsisRank);
  for (char label : output)
    if (!llvm::is_contained(all, label) || llvm::count(output, label) > 1)
      refuse("each label of the output must be an input's, and appear once");

  Labelled result = operands.front();
  for (size_t i : llvm::seq<size_t>(1, operands.size())) {
    Labels needed = output;
    for (const Labelled &later : llvm::drop_begin(operands, i + 1))
      needed += later.labels;
    result = contract(b, result, operands[i], needed);
  }
  return arrange(b, sumAllBut(b, result, output), output);
}

ArrayRef<Rule> onnx_import::getContractionRules() {
  static constexpr Rule rules[] = {
      {"Det", importDet},
      {"Einsum", importEinsum},
      {"Gemm", multiplyAndAdd},
      {"MatMul", importMatMul},
      {"com.microsoft.CDist", importCDist},
      {"com.microsoft.FusedMatMul", importFusedMatMul},
      {"com.microsoft.TransposeMatMul", importFusedMatMul},
  };
  return rules;
}
