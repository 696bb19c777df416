// Draws random numbers.

#include "dlc/Dialect/Graph/Builder/Random.h"

using namespace dlc;
using namespace dlc::graph;

/// The output function of SplitMix64 (Steele, Lea and Flood), at `counter`.
static Expr hash(const Expr &key, const auto &counter) {
  auto word = [](uint64_t bits) { return Dim(static_cast<int64_t>(bits)); };
  Expr x = key + (key.lift(counter) + 1) * word(0x9e3779b97f4a7c15);
  x = (x ^ x.apply(Fn::Shr, 30)) * word(0xbf58476d1ce4e5b9);
  x = (x ^ x.apply(Fn::Shr, 27)) * word(0x94d049bb133111eb);
  return x ^ x.apply(Fn::Shr, 31);
}

Expr graph::drawUniform(GraphBuilder &b, Type type, ArrayRef<Dim> shape,
                        Value seed) {
  Expr stream(b, seed ? seed : b.takeRandomStream());
  Expr key = hash(hash(stream, 0), seed ? getCallNumber() : getRandomKey());
  for (const Dim &counter : b.getCounters())
    key = hash(key, counter);
  int digits = type.isF64() ? 53 : 24;
  Expr bits = hash(key, b.iota(product(shape))).apply(Fn::Shr, 64 - digits);
  return (bits.to(type) * std::ldexp(1, -digits)).reshape(shape);
}
