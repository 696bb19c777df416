// Spoils a planned program as a faulty pass would, to show that the checks
// notice.

#ifndef DLC_TEST_TOOLS_PLANTEDBUGS_H
#define DLC_TEST_TOOLS_PLANTEDBUGS_H

#include "mlir/IR/BuiltinOps.h"

namespace dlc::test {

enum class Bug : uint8_t {
  None,
  /// A product loses the last step of its epilogue.
  Fusion,
  /// A loop of several vectors leaves out its last, partial one.
  Edges,
  /// One buffer forgets one of those that it must lie above.
  Memory
};

void plant(Bug bug, mlir::ModuleOp program);

} // namespace dlc::test

#endif // DLC_TEST_TOOLS_PLANTEDBUGS_H
