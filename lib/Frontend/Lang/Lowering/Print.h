// The `print` of the language.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_PRINT_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_PRINT_H

#include "Emitter.h"

namespace dlc::lang {

/// Takes one list of pieces. Outside a function of the library it prints at
/// once, and shows a tensor by its type.
Object print(Emitter &b, ArrayRef<Object> arguments);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_PRINT_H
