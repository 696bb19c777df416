// The functions that the standard library declares without a body.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_PRIMITIVES_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_PRIMITIVES_H

#include "Emitter.h"

namespace dlc::lang {

/// With an argument for each parameter.
Object callPrimitive(Emitter &b, StringRef name, ArrayRef<Object> arguments);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_PRIMITIVES_H
