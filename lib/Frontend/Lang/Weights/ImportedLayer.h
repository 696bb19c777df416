// An ONNX model as an instance, whose members are its weights.

#ifndef DLC_LIB_FRONTEND_LANG_WEIGHTS_IMPORTEDLAYER_H
#define DLC_LIB_FRONTEND_LANG_WEIGHTS_IMPORTEDLAYER_H

#include "Lowering/Emitter.h"

namespace dlc::lang {

/// The primitive `onnx`.
Object importLayer(Emitter &b, ArrayRef<Object> arguments);

Object callImportedLayer(Emitter &b, Scope &instance,
                         ArrayRef<Object> arguments);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_WEIGHTS_IMPORTEDLAYER_H
