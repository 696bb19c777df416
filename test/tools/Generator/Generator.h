// The steps from which a random graph is made.

#ifndef DLC_TEST_TOOLS_GENERATOR_GENERATOR_H
#define DLC_TEST_TOOLS_GENERATOR_GENERATOR_H

#include "../Random.h"
#include "dlc/Dialect/Graph/Builder/Expr.h"

namespace dlc::test {

using graph::Combiner;
using graph::Expr;
using graph::Fn;

/// Each step makes a value from `x`, or gives null if it does not apply.
///
/// Rounding must not change a result by much. So floats are kept small, and
/// whatever jumps, such as a comparison, is given only exact values.
class Generator {
public:
  Generator(mlir::func::FuncOp function, Random &random, bool isSmooth,
            bool hasVariables)
      : function(function), random(random),
        builder(function.getLoc(), function.getBody()), isSmooth(isSmooth),
        hasVariables(hasVariables) {}

  void generate();

private:
  // Arithmetic.cpp
  Value unary(Value x);
  Value binary(Value x);
  Value power(Value x);
  Value integral(Value x);
  Value select(Value x);
  Value convert(Value x);
  Value narrow(Value x);
  Value addPositions(Value x);

  // Movement.cpp
  Value transpose(Value x);
  Value reshape(Value x);
  Value broadcast(Value x);
  Value slice(Value x);
  Value reindex(Value x);
  Value pad(Value x);
  Value concat(Value x);
  Value gather(Value x);
  Value scatter(Value x);
  Value sort(Value x);
  Value trees(Value x);

  // Layers.cpp
  Value reduce(Value x);
  Value scan(Value x);
  Value rowwise(Value x);
  Value matmul(Value x);
  Value wideLayer(Value x);
  Value attention(Value x);
  Value window(Value x);

  // Idioms.cpp: what the passes look for, or something very like it.
  Value layerNorm(Value x);
  Value softmax(Value x);
  Value gelu(Value x);
  Value scales(Value x);
  Value pairs(Value x);

  // Quantized.cpp: these start from codes of their own.
  Value quantizedLayer(Value x);
  Value decodedWeights(Value x);
  Value addCodes(ArrayRef<Dim> shape, bool isConstant);
  Expr dequantize(Value codes, ArrayRef<Dim> parameters);

  // Control.cpp
  Value loop(Value x);
  Value branch(Value x);
  Value truncate(Value x);
  Dim bindNumber(int64_t largest);
  Value transform(Value x);

  // Updates.cpp: these give a value of the type of a variable.
  Value update(Value variable);
  Value descend(Value variable);

  Value takeStep(Value x);
  Value takeSteps(Value x, int64_t count);
  /// Whether any order of computing gives it the same bits.
  bool isExact(Value x);
  static bool isFloat(Value x) { return graph::getElementType(x).isFloat(); }
  bool misses() { return random.oneIn(8); }

  Dim pickSize();
  int64_t pickAxis(Value x) { return random.between(0, graph::getRank(x) - 1); }
  SmallVector<int64_t> pickAxes(Value x);
  /// One that keeps the elements of `x` small, and if need be smooth.
  Combiner pickCombiner(Value x);
  Expr lift(Value x) { return {builder, x}; }
  Value squash(Value x, double scale);
  Value swapMatrixAxes(Value x) {
    return builder.moveAxis(x, graph::getRank(x) - 1, graph::getRank(x) - 2);
  }
  Value addArgument(ArrayRef<Dim> shape, Type type,
                    ArrayRef<int64_t> range = {});
  /// An earlier value of this shape and the type of `x` if there is one,
  /// usually.
  Value findOrAdd(ArrayRef<Dim> shape, Value x);
  /// One that broadcasts to `x`.
  Value findPartner(Value x);
  Value addIndices(ArrayRef<Dim> shape, const Dim &size);

  mlir::func::FuncOp function;
  Random &random;
  graph::GraphBuilder builder;
  bool isSmooth;
  bool hasVariables;
  Type floatType;
  SmallVector<Value> values;
  SmallVector<mlir::BlockArgument> variables;
  /// Of loops and branches.
  int64_t depth = 0;
};

} // namespace dlc::test

#endif // DLC_TEST_TOOLS_GENERATOR_GENERATOR_H
