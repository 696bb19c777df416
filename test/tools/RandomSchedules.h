// Replaces the chosen schedules by other legal ones, which must be as right.

#ifndef DLC_TEST_TOOLS_RANDOMSCHEDULES_H
#define DLC_TEST_TOOLS_RANDOMSCHEDULES_H

#include "mlir/Pass/PassManager.h"

namespace dlc::test {

/// The context must not be multithreaded, or the seed would not fix the result.
void randomizeSchedules(mlir::PassManager &passes, uint64_t seed);

} // namespace dlc::test

#endif // DLC_TEST_TOOLS_RANDOMSCHEDULES_H
