// Gives weights their values from a safetensors file.

#ifndef DLC_LIB_FRONTEND_LANG_WEIGHTS_WEIGHTFILE_H
#define DLC_LIB_FRONTEND_LANG_WEIGHTS_WEIGHTFILE_H

#include "Lowering/Emitter.h"
#include "dlc/Support/Safetensors.h"
#include "llvm/Support/MemoryBuffer.h"

namespace dlc::lang {

using TensorVisitor =
    function_ref<void(const SafetensorsReader::Tensor &,
                      const std::shared_ptr<llvm::MemoryBuffer> &)>;

/// `path` is a safetensors file, the JSON index of several, or a folder in
/// which Hugging Face has saved either. Gives the metadata.
llvm::StringMap<std::string> forEachTensor(Emitter &b, std::string path,
                                           TensorVisitor visit);

using NamedWeight = std::pair<std::string, Weight *>;

/// A weight may have several names, of which the file needs one. Refuses a
/// tensor that is no weight's, unless its name `isIgnored`. A weight that the
/// file lacks is a mistake only if it is used.
void readWeightFile(Emitter &b, const std::string &path,
                    ArrayRef<NamedWeight> weights,
                    function_ref<bool(StringRef)> isIgnored);

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_WEIGHTS_WEIGHTFILE_H
