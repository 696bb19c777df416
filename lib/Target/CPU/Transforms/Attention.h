// What both forms of attention on a processor are built from.

#ifndef DLC_LIB_TARGET_CPU_TRANSFORMS_ATTENTION_H
#define DLC_LIB_TARGET_CPU_TRANSFORMS_ATTENTION_H

#include "dlc/Dialect/Kernel/Transforms/Attention.h"
#include "dlc/Dialect/Program/IR/Launches.h"

namespace dlc::cpu {

/// The loops and operands of a kernel whose nest holds a `kernel.attend`.
struct Attention {
  /// Splits the loop over heads, if several share their keys.
  explicit Attention(program::Launch launch);

  /// A loop with a new index.
  kernel::Loop makeLoop(const Dim &extent) { return {fresh++, extent}; }
  /// The loop over blocks of another, and that over the steps of one block.
  std::pair<kernel::Loop, kernel::Loop> cut(const kernel::Loop &loop,
                                            int64_t size);

  /// The score of which `product` is the dot. `known` has values for some
  /// loads.
  Value emitScore(kernel::ScalarBuilder &b, Value product,
                  mlir::IRMapping known = {});
  /// Leaves `b` within a branch that is taken unless the mask hides all of the
  /// given loops' scores. `largest` gives what no row's maximum is below.
  void skipIfHidden(kernel::ScalarBuilder &b, ArrayRef<kernel::Loop> loops,
                    function_ref<Value()> getLargest);
  /// What to multiply the weighted values by, for the sum of the weights.
  Value emitScale(kernel::ScalarBuilder &b, Value sum);

  program::Launch launch;
  kernel::ForOp nest;
  kernel::AttendOp attend;
  Type type;
  kernel::Access queries, keys, values;
  /// Each of `heads` has its own keys, which all of `group` share.
  SmallVector<kernel::Loop> heads;
  kernel::Loop group, query, key, depth, column;
  /// The indices of the loops that have been cut, in terms of the new ones.
  IndexMap indices;

private:
  void findGroup();
  unsigned fresh;
};

/// For many queries.
void buildFlashAttention(Attention attention, int64_t keyBlock);
/// For up to `maxQueries`.
void buildSplitAttention(Attention attention, int64_t keyBlock,
                         int64_t maxQueries, mlir::SymbolTable &symbols);

} // namespace dlc::cpu

#endif // DLC_LIB_TARGET_CPU_TRANSFORMS_ATTENTION_H
