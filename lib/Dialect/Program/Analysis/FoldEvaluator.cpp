// Runs the kernel of a `program.fold` in the compiler.
//
// It is an interpreter, since LLVM would take longer to compile such a kernel
// than it takes to run. Each operation is applied to a whole strip of the last
// loop at once, so that dispatch costs little.

#include "dlc/Dialect/Program/Analysis/FoldEvaluator.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Support/Halves.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::program;
using kernel::LoadOp;
using kernel::Loop;
using kernel::StoreOp;
namespace arith = mlir::arith;

/// A multiple of the usual panels, whose rows then stay whole.
static constexpr int64_t stripLength = 128;
/// How many strips a thread takes at a time.
static constexpr int64_t taskStrips = 256;

Type program::findExactHalf(Value buffer) {
  // Smaller constants are not worth the conversions.
  constexpr size_t leastBytes = 1 << 13;
  auto constant = buffer.getDefiningOp<ConstantOp>();
  if (!constant || !kernel::getElementType(buffer).isF32() ||
      constant.getBytes().size() < leastBytes)
    return nullptr;
  ArrayRef floats(reinterpret_cast<const float *>(constant.getBytes().data()),
                  constant.getBytes().size() / sizeof(float));
  mlir::Builder builder(constant);
  for (Type half : {builder.getBF16Type(), builder.getF16Type()})
    if (llvm::all_of(floats,
                     [&](float x) { return isExactHalf(x, half.isBF16()); }))
      return half;
  return nullptr;
}

static bool isSeparable(const Dim &offset) {
  return !hasSymbols(offset) &&
         llvm::all_of(offset.getTerms(), [](const Term &term) {
           llvm::SmallDenseSet<unsigned> indices;
           Dim(term).forEachVariable(
               [&](const Atom &index) { indices.insert(index.id); });
           return indices.size() == 1;
         });
}

static bool canEvaluateOp(Operation &op) {
  auto isReal = [](Type type) { return type.isF32() || type.isF64(); };
  return llvm::TypeSwitch<Operation *, bool>(&op)
      .Case<LoadOp, StoreOp>(
          [](auto op) { return !op.getShift() && isSeparable(op.getOffset()); })
      .Case([](kernel::EvalOp op) { return isSeparable(op.getFormula()); })
      .Case<arith::AndIOp, arith::OrIOp, arith::ShLIOp, arith::ShRUIOp,
            arith::SelectOp>([](auto op) { return op.getType().isInteger(32); })
      .Case([](arith::CmpIOp op) {
        return op.getPredicate() == arith::CmpIPredicate::ult &&
               op.getLhs().getType().isInteger(32);
      })
      .Case([](arith::ExtUIOp op) {
        return op.getIn().getType().isInteger(8) && op.getType().isInteger(32);
      })
      .Case([](arith::TruncIOp op) {
        return op.getType().isInteger(op.getIn().getType().isInteger(64) ? 32
                                                                         : 8) &&
               getByteWidth(op.getIn().getType()) >= 4;
      })
      .Case([&](arith::ConstantOp op) {
        return isReal(op.getType()) || op.getType().isInteger(32);
      })
      .Case<arith::AddFOp, arith::SubFOp, arith::MulFOp, mlir::math::FmaOp>(
          [&](auto op) { return isReal(op.getType()); })
      .Case([](arith::ExtFOp op) { return op.getIn().getType().isF32(); })
      .Case([](arith::TruncFOp op) {
        return op.getIn().getType().isF32() ? isHalf(op.getType())
                                            : op.getType().isF32();
      })
      .Case([](arith::BitcastOp) { return true; })
      .Default(false);
}

bool program::canEvaluate(kernel::FuncOp kernel) {
  kernel::ForOp nest = kernel.getNest();
  return !nest.getIndices().empty() && asConstants(nest.getExtents()) &&
         llvm::all_of(*nest.getBody(), canEvaluateOp);
}

namespace {
/// One thread's place in the nest, and its values there.
struct Frame {
  template <typename T>
  T *get(size_t value) {
    return reinterpret_cast<T *>(&values[value * stripLength * sizeof(double)]);
  }

  /// The indices of the strip's first iteration.
  SmallVector<int64_t> indices;
  int64_t length;
  std::vector<char> values;
};

/// What each iteration of one loop adds to an offset.
struct Steps {
  Steps(const Dim &offset, const Loop &loop);

  int64_t operator[](int64_t i) const {
    return table.empty() ? i * stride : table[i];
  }
  /// How many iterations from `i` on have neighbouring elements.
  int64_t getRun(int64_t i) const {
    return !table.empty() ? runs[i] : stride == 1 ? stripLength : 1;
  }

  int64_t stride = 0;
  /// Only if there is no stride.
  std::vector<int64_t> table, runs;
};

using Step = std::function<void(Frame &)>;

class Interpreter {
public:
  Interpreter(kernel::FuncOp kernel, ArrayRef<char *> buffers);
  void run(llvm::ThreadPoolInterface &threads);

private:
  Step translate(Operation *op);
  template <typename T>
  Step transfer(Operation *op);
  template <typename From, typename To = From, typename Function>
  Step map(Operation *op, Function function);
  template <typename T>
  Step compute(Operation *op);
  Step computeBits(Operation *op);
  Step evaluate(kernel::EvalOp op);

  kernel::ForOp nest;
  SmallVector<Loop> loops;
  ArrayRef<char *> buffers;
  DenseMap<Value, size_t> numbers;
  std::vector<Step> steps;
};
} // namespace

/// For a formula of one index.
static int64_t evaluateAt(const Dim &formula, int64_t index) {
  int64_t sum = formula.getConstantTerm();
  for (const Term &term : formula.getTerms()) {
    int64_t product = term.coefficient;
    for (const auto &atom : term.factors) {
      auto operands = llvm::map_to_vector<2>(
          atom->operands, [&](const Dim &x) { return evaluateAt(x, index); });
      product *= atom->kind == Atom::Kind::Index ? index
                 : atom->kind == Atom::Kind::Min ? *llvm::min_element(operands)
                 : atom->kind == Atom::Kind::Max
                     ? *llvm::max_element(operands)
                     : llvm::divideFloorSigned(operands[0], operands[1]);
    }
    sum += product;
  }
  return sum;
}

Steps::Steps(const Dim &offset, const Loop &loop) {
  if (std::optional<Dim> even = offset.getStride(loop.id)) {
    stride = even->getConstantTerm();
    return;
  }
  Dim part;
  for (const Term &term : offset.getTerms())
    if (Dim(term).usesIndex(loop.id))
      part += Dim(term);
  for (int64_t index : llvm::seq(loop.extent.getConstantTerm()))
    table.push_back(evaluateAt(part, index));
  runs.assign(table.size(), 1);
  for (size_t i = table.size(); i-- > 1;)
    if (table[i] == table[i - 1] + 1)
      runs[i - 1] = runs[i] + 1;
}

Interpreter::Interpreter(kernel::FuncOp kernel, ArrayRef<char *> buffers)
    : nest(kernel.getNest()), loops(getLoops(nest)), buffers(buffers) {
  for (Operation &op : *nest.getBody()) {
    if (isa<arith::BitcastOp>(op)) {
      size_t same = numbers.at(op.getOperand(0));
      numbers[op.getResult(0)] = same;
      continue;
    }
    for (Value result : op.getResults())
      numbers[result] = steps.size();
    steps.push_back(translate(&op));
  }
}

Step Interpreter::translate(Operation *op) {
  if (isa<LoadOp, StoreOp>(op)) {
    Value buffer = kernel::getAccesses(op).front().buffer;
    int64_t bytes = getByteWidth(kernel::getElementType(buffer));
    return bytes == 1   ? transfer<uint8_t>(op)
           : bytes == 2 ? transfer<uint16_t>(op)
           : bytes == 4 ? transfer<uint32_t>(op)
                        : transfer<uint64_t>(op);
  }
  Type type = op->getResult(0).getType();
  auto convert = [](auto x, auto, auto) { return x; };
  if (auto formula = dyn_cast<kernel::EvalOp>(op))
    return evaluate(formula);
  if (isa<arith::ExtUIOp>(op))
    return map<uint8_t, uint32_t>(op, convert);
  if (isa<arith::TruncIOp>(op))
    return type.isInteger(8) ? map<uint32_t, uint8_t>(op, convert)
                             : map<uint64_t, uint32_t>(op, convert);
  if (type.isInteger())
    return computeBits(op);
  if (isa<arith::ExtFOp>(op))
    return map<float, double>(op, convert);
  if (!isa<arith::TruncFOp>(op))
    return type.isF32() ? compute<float>(op) : compute<double>(op);
  if (type.isBF16())
    return map<float, uint16_t>(
        op, [](float x, auto, auto) { return roundToBFloat16(x); });
  return type.isF16() ? map<float, _Float16>(op, convert)
                      : map<double, float>(op, convert);
}

template <typename T>
Step Interpreter::transfer(Operation *op) {
  auto [buffer, offset] = kernel::getAccesses(op).front();
  char *bytes = buffers[cast<mlir::BlockArgument>(buffer).getArgNumber()];
  bool isLoad = isa<LoadOp>(op);
  size_t number = numbers.at(isLoad ? op->getResult(0) : op->getOperand(0));
  std::vector<Steps> outer;
  for (const Loop &loop : ArrayRef(loops).drop_back())
    outer.emplace_back(offset, loop);
  return [=, start = offset.getConstantTerm(),
          columns = Steps(offset, loops.back())](Frame &frame) {
    int64_t row = start, first = frame.indices.back();
    for (auto [loop, index] : llvm::zip(outer, frame.indices))
      row += loop[index];
    T *value = frame.get<T>(number);
    auto move = [&](int64_t i, size_t size) {
      char *element = bytes + (row + columns[first + i]) * sizeof(T);
      if (isLoad)
        std::memcpy(value + i, element, size);
      else
        std::memcpy(element, value + i, size);
    };
    if (isLoad && columns.table.empty() && columns.stride == 0) {
      move(0, sizeof(T));
      std::fill_n(value, frame.length, *value);
      return;
    }
    if (columns.getRun(first) < 4) {
      for (int64_t i = 0, length = frame.length; i < length; ++i)
        move(i, sizeof(T));
      return;
    }
    for (int64_t i = 0, run = 0; i < frame.length; i += run) {
      run = std::min<int64_t>(columns.getRun(first + i), frame.length - i);
      move(i, run * sizeof(T));
    }
  };
}

/// `function` takes three operands, and ignores those that `op` lacks.
template <typename From, typename To, typename Function>
Step Interpreter::map(Operation *op, Function function) {
  std::array<size_t, 3> operands = {};
  for (auto [number, operand] : llvm::zip(operands, op->getOperands()))
    number = numbers.at(operand);
  return [=, result = numbers.at(op->getResult(0))](Frame &frame) {
    const From *x = frame.get<From>(operands[0]),
               *y = frame.get<From>(operands[1]),
               *z = frame.get<From>(operands[2]);
    To *results = frame.get<To>(result);
    for (int64_t i = 0, length = frame.length; i < length; ++i)
      results[i] = static_cast<To>(function(x[i], y[i], z[i]));
  };
}

template <typename T>
Step Interpreter::compute(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    double value =
        cast<mlir::FloatAttr>(constant.getValue()).getValueAsDouble();
    return map<T>(op, [=](T, T, T) { return value; });
  }
  if (isa<arith::AddFOp>(op))
    return map<T>(op, [](T x, T y, T) { return x + y; });
  if (isa<arith::SubFOp>(op))
    return map<T>(op, [](T x, T y, T) { return x - y; });
  if (isa<arith::MulFOp>(op))
    return map<T>(op, [](T x, T y, T) { return x * y; });
  // Not fused, so that a library's bytes do not depend on the compiling
  // machine.
  return map<T>(op, [](T x, T y, T z) {
    T product = x * y;
    return product + z;
  });
}

/// A boolean also takes 32 bits.
Step Interpreter::computeBits(Operation *op) {
  using T = uint32_t;
  if (auto constant = dyn_cast<arith::ConstantIntOp>(op))
    return map<T>(op, [value = constant.value()](T, T, T) { return value; });
  if (isa<arith::AndIOp>(op))
    return map<T>(op, [](T x, T y, T) { return x & y; });
  if (isa<arith::OrIOp>(op))
    return map<T>(op, [](T x, T y, T) { return x | y; });
  if (isa<arith::ShLIOp>(op))
    return map<T>(op, [](T x, T y, T) { return x << (y % 32); });
  if (isa<arith::ShRUIOp>(op))
    return map<T>(op, [](T x, T y, T) { return x >> (y % 32); });
  if (isa<arith::CmpIOp>(op))
    return map<T>(op, [](T x, T y, T) { return x < y; });
  return map<T>(op, [](T condition, T x, T y) { return condition ? x : y; });
}

Step Interpreter::evaluate(kernel::EvalOp op) {
  std::vector<Steps> all;
  for (const Loop &loop : loops)
    all.emplace_back(op.getFormula(), loop);
  return [=, start = op.getFormula().getConstantTerm(),
          result = numbers.at(op)](Frame &frame) {
    int64_t row = start;
    for (auto [loop, index] : llvm::zip(llvm::drop_end(all), frame.indices))
      row += loop[index];
    for (int64_t i : llvm::seq(frame.length))
      frame.get<int64_t>(result)[i] =
          row + all.back()[frame.indices.back() + i];
  };
}

/// The same strip of each row comes before the next strip, which suits the
/// cache whether or not the kernel transposes.
void Interpreter::run(llvm::ThreadPoolInterface &threads) {
  SmallVector<int64_t> extents = *asConstants(nest.getExtents());
  int64_t columns = extents.pop_back_val();
  int64_t strips =
      llvm::product_of(extents) * llvm::divideCeil(columns, stripLength);
  auto runTask = [&](int64_t task) {
    Frame frame{SmallVector<int64_t>(loops.size())};
    frame.values.resize(steps.size() * stripLength * sizeof(double));
    int64_t first = task * taskStrips;
    for (int64_t rest :
         llvm::seq(first, std::min(first + taskStrips, strips))) {
      for (size_t loop : llvm::reverse(llvm::seq(extents.size()))) {
        frame.indices[loop] = rest % extents[loop];
        rest /= extents[loop];
      }
      frame.indices.back() = rest * stripLength;
      frame.length = std::min(columns - rest * stripLength, stripLength);
      for (const Step &step : steps)
        step(frame);
    }
  };
  int64_t tasks = llvm::divideCeil(strips, taskStrips);
  std::atomic<int64_t> next = 0;
  auto work = [&] {
    for (int64_t task = 0; (task = next++) < tasks;)
      runTask(task);
  };
  for (int64_t i = std::min<int64_t>(tasks, threads.getMaxConcurrency()); i > 1;
       --i)
    threads.async(work);
  work();
  threads.wait();
}

ArrayRef<char> FoldEvaluator::getBytes(Value buffer) {
  used = 0;
  return evaluate(buffer);
}

ArrayRef<char> FoldEvaluator::evaluate(Value buffer) {
  auto fold = buffer.getDefiningOp<FoldOp>();
  if (!fold)
    return buffer.getDefiningOp<ConstantOp>().getBytes();
  SmallVector<char *> buffers;
  for (Value source : fold.getSources())
    buffers.push_back(const_cast<char *>(evaluate(source).data()));

  size_t bytes = fold.getByteSize();
  memory.resize(std::max(memory.size(), used + 1));
  mlir::AsmResourceBlob &result = memory[used++];
  if (result.getData().empty() || result.getData().size() < bytes) {
    result = {};
    result = graph::allocateBlob(bytes);
  } else {
    std::memset(result.getMutableData().data(), 0, bytes);
  }
  buffers.push_back(result.getMutableData().data());
  Interpreter(fold.getKernel(), buffers).run(threads);
  return result.getData().take_front(bytes);
}
