// The programs for the models of Hugging Face folders.

#ifndef DLC_LIB_FRONTEND_LANG_SEMA_ARCHITECTURES_H
#define DLC_LIB_FRONTEND_LANG_SEMA_ARCHITECTURES_H

#include "dlc/Support/LLVM.h"
#include "llvm/Support/Error.h"

namespace dlc::lang {

struct Architecture {
  StringRef file, text;
};

/// By the `model_type` in the folder's config.json.
llvm::Expected<Architecture> findArchitecture(StringRef folder);
/// What they all import.
Architecture getDecoderModule();

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_SEMA_ARCHITECTURES_H
