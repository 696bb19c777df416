// What a running library asks of Python. Both take the GIL, which another
// thread may keep for milliseconds, so they ask only when that is worth it.

#include "Model.h"

using namespace dlc::python;

Session::Session(const loader::Context &original) : context(original) {
  context.setHooks({[](void *session, int index, const dlc_output *output) {
                      return static_cast<Session *>(session)->allocateOutput(
                          index, *output);
                    },
                    [](void *session) -> int {
                      return static_cast<Session *>(session)->shouldStop();
                    },
                    this});
}

void *Session::allocateOutput(int index, const dlc_output &output) {
  constexpr size_t leastBytes = 1 << 16;
  if (!makeOutput || output.bytes < leastBytes)
    return nullptr;
  nb::gil_scoped_acquire locked;
  try {
    makeOutput(index);
    return output.data;
  } catch (const nb::python_error &) {
    // Making the array after the run fails in the same way.
    return nullptr;
  }
}

bool Session::shouldStop() {
  auto now = std::chrono::steady_clock::now();
  if (now - lastAsked < std::chrono::milliseconds(100))
    return false;
  lastAsked = now;

  nb::gil_scoped_acquire locked;
  try {
    if (PyErr_CheckSignals() != 0)
      throw nb::python_error();
    return stop && !stop.is_none() && nb::bool_(stop());
  } catch (const nb::python_error &) {
    raised = std::current_exception();
    return true;
  }
}
