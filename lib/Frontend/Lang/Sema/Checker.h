// Finds the mistakes that show without any shapes, and so also in functions
// that nothing calls.

#ifndef DLC_LIB_FRONTEND_LANG_SEMA_CHECKER_H
#define DLC_LIB_FRONTEND_LANG_SEMA_CHECKER_H

#include "Program.h"

namespace dlc::lang {

/// Checks names, the arguments of calls, and where each statement stands. It
/// fails only for a mistake that lowering could not work around.
LogicalResult check(Program &program);

/// An argument, as far as it takes to find its parameter.
struct ArgumentLabel {
  /// Empty for one that is given by position.
  StringRef name;
  Place place;
};

/// For each parameter, the positions of its arguments. After a mistake it calls
/// `fail`, which throws.
SmallVector<SmallVector<size_t, 1>>
matchArguments(const Definition &callee, ArrayRef<ArgumentLabel> arguments,
               Place call, function_ref<void(Place, const Twine &)> fail);

/// Calls `visit` on each name that an assignment to `target` may define.
void forEachTargetName(const Expression &target,
                       function_ref<void(StringRef)> visit);

/// The same for all statements of a block, and of the blocks within them.
void forEachAssignedName(ArrayRef<Statement> block,
                         function_ref<void(StringRef)> visit);

/// The element types, which need no definition.
inline constexpr StringRef typeNames[] = {"bf16", "bool", "f16", "f32", "f64",
                                          "i16",  "i32",  "i64", "i8",  "u16",
                                          "u32",  "u64",  "u8"};

/// The losses that a `train` block can name without defining them.
inline constexpr StringRef builtInLosses[] = {
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy",
    "mse"};

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_SEMA_CHECKER_H
