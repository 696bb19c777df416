// Shows on a terminal what a long compilation is doing.

#include "Progress.h"

#include <unistd.h>

using dlc::tool::Progress;

Progress::Progress(bool isQuiet) {
  if (!isQuiet && isatty(STDERR_FILENO))
    ticker = std::jthread([this](const std::stop_token &stop) { show(stop); });
}

void Progress::setPhase(llvm::StringRef name) {
  std::scoped_lock lock(mutex);
  phase = name;
}

/// The cursor stays at the start of the line, so that an error replaces it.
void Progress::show(const std::stop_token &stop) {
  std::condition_variable_any timer;
  std::unique_lock lock(mutex);
  int seconds = 0;
  while (!timer.wait_for(lock, stop, std::chrono::seconds(1),
                         [&] { return stop.stop_requested(); }))
    dprintf(STDERR_FILENO, "%d s: %s\x1b[K\r", ++seconds, phase.c_str());
  if (seconds > 0)
    dprintf(STDERR_FILENO, "\x1b[K");
}
