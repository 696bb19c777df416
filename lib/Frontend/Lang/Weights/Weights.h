// Parameters and states: their names, their values, and what they end as.

#ifndef DLC_LIB_FRONTEND_LANG_WEIGHTS_WEIGHTS_H
#define DLC_LIB_FRONTEND_LANG_WEIGHTS_WEIGHTS_H

#include "Lowering/Emitter.h"

namespace dlc::lang {

/// Calls `visit` on each weight and instance that `root` holds, with the path
/// of members that leads there. One that is shared has several.
void forEachMember(const Object &root, const Twine &path,
                   function_ref<void(const Object &, StringRef)> visit);

Weight *addWeight(Emitter &b, const Object &initial, bool isState);

/// From a string or a list of them.
std::vector<std::string> toPatterns(Emitter &b, const Object &given);

/// The primitives `frozen`, `parameters` and `load`.
Object freezeWeights(Emitter &b, ArrayRef<Object> arguments);
Object listParameters(Emitter &b, ArrayRef<Object> arguments);
Object hasTensor(Emitter &b, ArrayRef<Object> arguments);
Object loadWeights(Emitter &b, ArrayRef<Object> arguments);

/// Names each weight by its first path from `roots`, and applies the options.
void prepareWeights(Emitter &b, ArrayRef<std::pair<StringRef, Object>> roots);

/// Gives each variable its first value, or makes it a constant if nothing will
/// change it.
void finishWeights(Session &session, mlir::ModuleOp module);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_WEIGHTS_WEIGHTS_H
