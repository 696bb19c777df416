// Reads a Python object's memory through the buffer protocol.

#ifndef DLC_PYTHON_VIEW_H
#define DLC_PYTHON_VIEW_H

#include "dlc/Runtime/ElementTypes.h"

#include <nanobind/nanobind.h>

#include <cstring>
#include <string_view>

namespace dlc::python {

namespace nb = nanobind;

/// A view of an object's memory, which keeps it in place.
class View {
public:
  View() = default;
  View(const View &) = delete;
  ~View() { PyBuffer_Release(&buffer); }

  void acquire(nb::handle object, int flags) {
    PyBuffer_Release(&buffer);
    if (PyObject_GetBuffer(object.ptr(), &buffer, flags) != 0)
      throw nb::python_error();
  }

  /// Fails unless the object is a dense, row-major array that tells its type.
  bool tryAcquire(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &buffer,
                           PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) == 0)
      return true;
    PyErr_Clear();
    return false;
  }

  /// 0 for a type or a byte order that the C API lacks.
  dlc_type getType() const {
    std::string_view format = buffer.format;
    if (format.size() == 2 && std::strchr("@=<", format.front()))
      format.remove_prefix(1);
    if (format.size() != 1)
      return 0;
    for (const ElementTypeInfo &info : elementTypeInfos)
      if (static_cast<Py_ssize_t>(info.bytes) == buffer.itemsize &&
          std::strchr(getFormats(info.numpyKind), format.front()))
        return info.type;
    return 0;
  }

  Py_buffer buffer = {};

private:
  /// The `struct` module's letters for a kind of number.
  static const char *getFormats(char numpyKind) {
    switch (numpyKind) {
    case 'f':
      return "efd";
    case 'i':
      return "bhilq";
    case 'u':
      return "BHILQ";
    case 'b':
      return "?";
    default:
      return "";
    }
  }
};

} // namespace dlc::python

#endif // DLC_PYTHON_VIEW_H
