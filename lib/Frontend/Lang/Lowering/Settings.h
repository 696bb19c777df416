// Reads JSON files, such as a model's configuration, into the language.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_SETTINGS_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_SETTINGS_H

#include "Emitter.h"

namespace dlc::lang {

/// The primitives `read_json` and `get`.
Object readJSON(Emitter &b, ArrayRef<Object> arguments);
Object getSetting(Emitter &b, ArrayRef<Object> arguments);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_SETTINGS_H
