// Compiles a function, runs it on seeded inputs, and compares its results with
// the evaluator's for the graph as it was written.
//
// On a function:   test.sizes = [{n = 0}, {n = 37}]   one run for each
//                  test.made_up                       terms may cancel: allow
//                                                     for its own rounding
// On an argument:  test.constant                      compile it in as a weight
//                  test.range = array<i64: 0, 9>      instead of -2 to 2
//                  test.special                       with infinities and NaN
//                  test.variable = "v"                make it a variable
// On a result:     test.variable = "v"                assign it to that one

#ifndef DLC_TEST_TOOLS_CHECK_H
#define DLC_TEST_TOOLS_CHECK_H

#include "PlantedBugs.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"

namespace dlc::test {

struct CheckOptions {
  /// For the libraries.
  std::string folder;
  std::vector<std::string> cpus;
  std::string gpu;
  std::optional<graph::Precision> precision;
  bool hasExternalWeights;
  bool takesGradients;
  std::string passes;
  unsigned schedules;
  /// Compiles once, in a way that follows from the function's name.
  bool picksOneWay;
  Bug bug;
  double tolerance;
};

enum class Verdict : uint8_t {
  Right,
  Wrong,
  /// The evaluator refuses it.
  Invalid
};

/// Reports what is not right at the function.
Verdict check(mlir::func::FuncOp function, const CheckOptions &options);

} // namespace dlc::test

#endif // DLC_TEST_TOOLS_CHECK_H
