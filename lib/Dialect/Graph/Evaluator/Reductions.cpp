// Evaluates reductions, windows and contractions.

#include "Primitives.h"
#include "Scalars.h"

#include <numeric>

using namespace dlc;
using namespace dlc::graph;

namespace {

/// A running total for each element of a tensor of `T`.
template <typename T>
class Totals {
public:
  Totals(Combiner combiner, Tensor &result)
      : fn(getFn(combiner)), result(result.getMutableElements<T>()) {
    Attribute identity = getIdentityAttr(combiner, result.getElementType());
    if constexpr (std::is_integral_v<T>)
      totals.assign(
          this->result.size(),
          static_cast<T>(
              cast<mlir::IntegerAttr>(identity).getValue().getZExtValue()));
    else
      totals.assign(this->result.size(),
                    cast<mlir::FloatAttr>(identity).getValueAsDouble());
  }

  void combine(int64_t position, T element) {
    totals[position] = applyScalar(fn, totals[position], element);
  }
  void store() { llvm::copy(totals, result.begin()); }

private:
  Fn fn;
  SmallVector<std::conditional_t<std::is_integral_v<T>, T, double>> totals;
  llvm::MutableArrayRef<T> result;
};

} // namespace

LogicalResult graph::compute(ReduceOp op, Evaluation e) {
  withElementType(e.result.getElementType(), [&]<typename T>(T) {
    ArrayRef<T> input = e.getInput().getElements<T>();
    ArrayRef<int64_t> shape = e.getInput().getShape();
    Totals<T> totals(op.getCombiner(), e.result);
    forEachPosition(
        shape, Layout::rowMajor(shape), Layout::repeating(e.result.getShape()),
        [&](int64_t from, int64_t to) { totals.combine(to, input[from]); });
    totals.store();
  });
  return success();
}

LogicalResult graph::compute(ScanOp op, Evaluation e) {
  withElementType(e.result.getElementType(), [&]<typename T>(T) {
    ArrayRef<int64_t> shape = e.result.getShape();
    int64_t stride = llvm::product_of(shape.drop_front(op.getAxis() + 1));
    ArrayRef<T> input = e.getInput().getElements<T>();
    SmallVector<std::conditional_t<std::is_integral_v<T>, T, double>> totals(
        input.begin(), input.end());
    for (int64_t i : llvm::seq(std::ssize(totals)))
      if (i / stride % shape[op.getAxis()] != 0)
        totals[i] =
            applyScalar(getFn(op.getCombiner()), totals[i - stride], totals[i]);
    llvm::copy(totals, e.result.getMutableElements<T>().begin());
  });
  return success();
}

LogicalResult graph::compute(SortOp op, Evaluation e) {
  int64_t count = e.result.getShape().back();
  std::vector<int64_t> order(e.getInput().getShape().back());
  if (count > std::ssize(order))
    return op.emitOpError("has too few keys");
  ArrayRef<int64_t> keys = e.getInput().getElements<int64_t>();
  for (auto result = e.result.getMutableElements<int64_t>(); !result.empty();
       result = result.drop_front(count),
            keys = keys.drop_front(order.size())) {
    std::iota(order.begin(), order.end(), int64_t());
    llvm::sort(order, [&](int64_t i, int64_t j) {
      return std::pair(keys[i], i) < std::pair(keys[j], j);
    });
    std::copy_n(order.begin(), count, result.begin());
  }
  return success();
}

/// For each place of each window, calls `visit` with the position of the first
/// channel in the input and in the result, and the number of the place.
static void forEachTap(Evaluation e, ArrayRef<int64_t> window,
                       ArrayRef<int64_t> strides, ArrayRef<int64_t> dilations,
                       function_ref<void(int64_t, int64_t, int64_t)> visit) {
  Layout corners = Layout::rowMajor(e.getInput().getShape());
  Layout taps;
  for (auto [step, stride, dilation] :
       llvm::zip(llvm::drop_begin(corners.strides), strides, dilations)) {
    taps.strides.push_back(step * dilation);
    step *= stride;
  }
  Layout places = Layout::rowMajor(window);
  ArrayRef<int64_t> shape = e.result.getShape();
  forEachPosition(shape.drop_back(), corners, Layout::rowMajor(shape),
                  [&](int64_t corner, int64_t to) {
                    forEachPosition(window, taps, places,
                                    [&](int64_t tap, int64_t place) {
                                      visit(corner + tap, to, place);
                                    });
                  });
}

LogicalResult graph::compute(PoolOp op, Evaluation e) {
  withElementType(e.result.getElementType(), [&]<typename T>(T) {
    ArrayRef<T> input = e.getInput().getElements<T>();
    Totals<T> totals(op.getCombiner(), e.result);
    forEachTap(e, op.getWindow(), op.getStrides(), op.getDilations(),
               [&](int64_t from, int64_t to, int64_t) {
                 for (int64_t channel : llvm::seq(e.result.getShape().back()))
                   totals.combine(to + channel, input[from + channel]);
               });
    totals.store();
  });
  return success();
}

/// Lets `update` turn each row of the input along `axis` into the result's.
static void mapRows(Evaluation e, int64_t axis,
                    function_ref<void(std::vector<double> &)> update) {
  SmallVector<int64_t> shape(e.result.getShape());
  Layout layout = Layout::rowMajor(shape);
  int64_t stride = layout.strides[axis];
  std::vector<double> row(std::exchange(shape[axis], 1));
  if (row.empty())
    return;
  forEachPosition(shape, layout, layout, [&](int64_t start, int64_t) {
    for (int64_t i : llvm::seq(std::ssize(row)))
      row[i] = e.getInput().getAsDouble(start + i * stride);
    update(row);
    for (int64_t i : llvm::seq(std::ssize(row)))
      e.result.setFromDouble(start + i * stride, row[i]);
  });
}

LogicalResult graph::compute(SoftmaxOp op, Evaluation e) {
  mapRows(e, op.getAxis(), [](std::vector<double> &row) {
    double largest = *llvm::max_element(row);
    for (double &x : row)
      x = std::exp(x - largest);
    double sum = llvm::sum_of(row);
    for (double &x : row)
      x /= sum;
  });
  return success();
}

LogicalResult graph::compute(NormalizeOp op, Evaluation e) {
  double epsilon = op.getEpsilon().convertToDouble();
  mapRows(e, op.getAxis(), [&](std::vector<double> &row) {
    auto count = static_cast<double>(row.size());
    double mean = llvm::sum_of(row) / count;
    double squares = 0;
    for (double &x : row) {
      x -= mean;
      squares += x * x;
    }
    double deviation = std::sqrt(squares / count + epsilon);
    for (double &x : row)
      x /= deviation;
  });
  return success();
}

/// Adds to `sums` the product of `vector` and a matrix with as many rows, each
/// `stride` after the last.
template <typename T>
static void multiplyAdd(llvm::MutableArrayRef<Wide<T>> sums, ArrayRef<T> vector,
                        const T *matrix, int64_t stride) {
  for (auto [k, factor] : llvm::enumerate(vector))
    for (size_t n = 0; n < sums.size(); ++n)
      sums.data()[n] += widen(factor) * widen(matrix[k * stride + n]);
}

/// Calls `accumulate` with both operands and a sum for each result.
template <typename Accumulate>
static LogicalResult contract(Evaluation e, Accumulate accumulate) {
  withElementType(e.result.getElementType(), [&]<typename T>(T) {
    std::vector<Wide<T>> sums(e.result.getNumElements());
    accumulate(e.operands[0]->getElements<T>(), e.operands[1]->getElements<T>(),
               llvm::MutableArrayRef(sums));
    llvm::copy(sums, e.result.getMutableElements<T>().begin());
  });
  return success();
}

LogicalResult graph::compute(MatMulOp, Evaluation e) {
  ArrayRef<int64_t> shape = e.result.getShape();
  int64_t m = shape.end()[-2];
  int64_t n = shape.back();
  int64_t k = e.getInput().getShape().back();
  return contract(e, [&](auto lhs, auto rhs, auto sums) {
    for (int64_t row : llvm::seq(llvm::product_of(shape.drop_back())))
      multiplyAdd(sums.slice(row * n, n), lhs.slice(row * k, k),
                  rhs.data() + row / m * k * n, n);
  });
}

LogicalResult graph::compute(ConvOp op, Evaluation e) {
  ArrayRef<int64_t> shape = e.operands[1]->getShape();
  int64_t groups = op.getGroups();
  int64_t features = shape.back();
  // The channels and the features of one group.
  int64_t k = shape.end()[-2];
  int64_t n = features / groups;
  return contract(e, [&](auto input, auto filter, auto sums) {
    forEachTap(e, shape.drop_back(2), op.getStrides(), op.getDilations(),
               [&](int64_t from, int64_t to, int64_t place) {
                 for (int64_t g : llvm::seq(groups))
                   multiplyAdd(
                       sums.slice(to + g * n, n), input.slice(from + g * k, k),
                       filter.data() + place * k * features + g * n, features);
               });
  });
}
