// Shows on a terminal what a long compilation is doing.

#ifndef DLC_TOOLS_DLC_PROGRESS_H
#define DLC_TOOLS_DLC_PROGRESS_H

#include "llvm/ADT/StringRef.h"

#include <condition_variable>
#include <thread>

namespace dlc::tool {

/// Keeps one line of standard error up to date, from its first second on.
class Progress {
public:
  explicit Progress(bool isQuiet = false);
  void setPhase(llvm::StringRef name);

private:
  void show(const std::stop_token &stop);

  std::mutex mutex;
  std::string phase;
  std::jthread ticker;
};

} // namespace dlc::tool

#endif // DLC_TOOLS_DLC_PROGRESS_H
