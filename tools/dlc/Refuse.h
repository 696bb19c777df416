// How the commands give up.

#ifndef DLC_TOOLS_DLC_REFUSE_H
#define DLC_TOOLS_DLC_REFUSE_H

#include "llvm/Support/Error.h"

#include <stdexcept>

namespace dlc::tool {

[[noreturn]] inline void refuse(const llvm::Twine &cause) {
  throw std::runtime_error(cause.str());
}

inline void orRefuse(llvm::Error error) {
  if (error)
    refuse(toString(std::move(error)));
}

template <typename T>
T orRefuse(llvm::Expected<T> value) {
  orRefuse(value.takeError());
  return std::move(*value);
}

} // namespace dlc::tool

#endif // DLC_TOOLS_DLC_REFUSE_H
