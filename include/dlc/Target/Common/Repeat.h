// Lowers a `kernel.repeat`, for either emitter.

#ifndef DLC_TARGET_COMMON_REPEAT_H
#define DLC_TARGET_COMMON_REPEAT_H

#include "dlc/Dialect/Kernel/IR/KernelOps.h"
#include "dlc/Target/Common/FormulaEmitter.h"

namespace dlc::kernel {

/// All instances take each step together, so that their loads overlap.
/// `emitBody` gives each of them its `values` for the operations of a step.
template <typename Instances>
void emitRepeat(RepeatOp op, Instances &instances, FormulaEmitter &formulas,
                function_ref<void()> emitBody) {
  auto get = [&](Value value) {
    return llvm::map_to_vector(
        instances, [&](auto &instance) { return instance.values.at(value); });
  };
  auto set = [&](Value value, ValueRange emitted) {
    for (auto [instance, each] : llvm::zip_equal(instances, emitted))
      instance.values[value] = each;
  };
  auto end = cast<ContinueOp>(op.getBody()->getTerminator());
  set(op, formulas.repeat(get(op.getFirst()), [&](ValueRange positions) {
    set(op.getBody()->getArgument(0), positions);
    emitBody();
    return std::pair(Values(get(end.getNext())),
                     Values(get(end.getCondition())));
  }));
}

} // namespace dlc::kernel

#endif // DLC_TARGET_COMMON_REPEAT_H
