// The native half of the Python package: it runs a library on NumPy arrays.

#include "dlc/Loader/Loader.h"
#include "dlc/Runtime/ElementTypes.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>

#include <algorithm>

namespace nb = nanobind;
using namespace dlc;

namespace {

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

/// What one call needs, kept for the next.
struct Session {
  Session(const std::shared_ptr<const loader::Library> &library, int threads)
      : context(library, {threads}), inputs(library->getInputs().size()),
        outputs(library->getOutputs().size()) {}

  loader::Context context;
  std::vector<dlc_input> inputs;
  std::vector<dlc_output> outputs;
};

class Model {
public:
  Model(const std::filesystem::path &path, int threads);
  Model(const Model &) = delete;

  nb::dict run(nb::handle feeds);

  nb::tuple inputs, outputs;

private:
  struct Port {
    nb::str name;
    nb::object dtype;
    dlc_type type;
  };

  nb::tuple describe(std::span<const dlc_tensor_info> infos,
                     const manifest::Tensors &tensors,
                     std::vector<Port> &ports) const;
  dlc_input bindInput(nb::handle feeds, const Port &port, View &view) const;
  nb::object makeOutput(const Port &port, dlc_output &output) const;
  nb::dict run(nb::handle feeds, Session &session) const;

  nb::module_ arrays = nb::module_::import_("dlc._arrays");
  nb::object makeEmpty = nb::module_::import_("numpy").attr("empty");
  std::shared_ptr<const loader::Library> library;
  int threads;
  std::vector<Port> inputPorts, outputPorts;
  /// Calls that overlap get a session each. The GIL guards this list.
  std::vector<std::unique_ptr<Session>> idle;
};

} // namespace

NB_MODULE(_native, module) {
  nb::register_exception_translator([](const std::exception_ptr &thrown,
                                       void *) {
    try {
      std::rethrow_exception(thrown);
    } catch (const loader::Error &error) {
      // A message may have been cut off in the middle of a character.
      nb::object message =
          nb::bytes(error.what()).attr("decode")("utf-8", "replace");
      nb::object type = nb::module_::import_("dlc._errors").attr("RunError");
      PyErr_SetObject(type.ptr(), message.ptr());
    }
  });

  nb::class_<Model>(module, "Model", "A compiled model, from `dlc.load`.")
      .def(nb::init<const std::filesystem::path &, int>())
      .def_ro("inputs", &Model::inputs)
      .def_ro("outputs", &Model::outputs)
      .def("run", nb::overload_cast<nb::handle>(&Model::run), nb::arg("inputs"),
           "Maps arrays by input name to new arrays by output name.");
}

nb::dict Model::run(nb::handle feeds) {
  std::unique_ptr<Session> session;
  if (idle.empty()) {
    session = std::make_unique<Session>(library, threads);
  } else {
    session = std::move(idle.back());
    idle.pop_back();
  }
  try {
    nb::dict results = run(feeds, *session);
    idle.push_back(std::move(session));
    return results;
  } catch (...) {
    idle.push_back(std::move(session));
    throw;
  }
}

nb::dict Model::run(nb::handle feeds, Session &session) const {
  if (!PyDict_Check(feeds.ptr()) || nb::len(feeds) != inputPorts.size())
    arrays.attr("check_names")(feeds, inputs);
  std::vector<View> views(inputPorts.size());
  for (size_t index = 0; index < inputPorts.size(); ++index)
    session.inputs[index] = bindInput(feeds, inputPorts[index], views[index]);

  session.context.inferShapes(session.inputs, session.outputs);
  // A graph may list an output twice, and the shape of another may depend on
  // data. Both go to the context's memory, and the second is copied from there.
  nb::dict results;
  std::vector<size_t> late;
  for (size_t index = 0; index < outputPorts.size(); ++index) {
    const Port &port = outputPorts[index];
    dlc_output &output = session.outputs[index];
    output.data = nullptr;
    if (results.contains(port.name))
      continue;
    bool isLate = std::count(output.shape, output.shape + output.rank, -1) > 0;
    results[port.name] = isLate ? nb::none() : makeOutput(port, output);
    if (isLate)
      late.push_back(index);
  }
  {
    nb::gil_scoped_release unlocked;
    session.context.run(session.inputs, session.outputs);
  }
  for (size_t index : late) {
    dlc_output &output = session.outputs[index];
    const void *computed = output.data;
    results[outputPorts[index].name] = makeOutput(outputPorts[index], output);
    std::memcpy(output.data, computed, output.bytes);
  }
  return results;
}

dlc_input Model::bindInput(nb::handle feeds, const Port &port,
                           View &view) const {
  nb::object value = nb::steal(PyObject_GetItem(feeds.ptr(), port.name.ptr()));
  if (!value) {
    nb::python_error error;
    arrays.attr("check_names")(feeds, inputs);
    throw std::move(error);
  }
  if (!view.tryAcquire(value) || view.getType() != port.type)
    view.acquire(arrays.attr("as_dense")(value, port.name, port.dtype),
                 PyBUF_C_CONTIGUOUS);

  dlc_input input = {view.buffer.buf, port.type, view.buffer.ndim, {}};
  std::copy_n(view.buffer.shape, std::min(input.rank, DLC_MAX_RANK),
              input.shape);
  return input;
}

nb::object Model::makeOutput(const Port &port, dlc_output &output) const {
  nb::object shape = nb::steal(PyTuple_New(output.rank));
  for (int axis = 0; axis < output.rank; ++axis)
    PyTuple_SET_ITEM(shape.ptr(), axis,
                     nb::int_(output.shape[axis]).release().ptr());
  nb::object array = makeEmpty(shape, port.dtype);
  // Nothing else knows of the array yet, so its memory stays where it is.
  View view;
  view.acquire(array, PyBUF_WRITABLE);
  output.data = view.buffer.buf;
  output.capacity = view.buffer.len;
  return array;
}

Model::Model(const std::filesystem::path &path, int threads)
    : library(loader::Library::load(path)), threads(threads) {
  inputs = describe(library->getInputs(), *library->getManifest().inputs(),
                    inputPorts);
  outputs = describe(library->getOutputs(), *library->getManifest().outputs(),
                     outputPorts);
  idle.push_back(std::make_unique<Session>(library, threads));
}

nb::tuple Model::describe(std::span<const dlc_tensor_info> infos,
                          const manifest::Tensors &tensors,
                          std::vector<Port> &ports) const {
  nb::list described;
  for (const dlc_tensor_info &info : infos) {
    nb::list shape;
    for (int axis = 0; axis < info.rank; ++axis)
      if (info.dim_names[axis])
        shape.append(nb::bytes(info.dim_names[axis]));
      else
        shape.append(info.shape[axis]);
    nb::list labels;
    if (const auto *texts = tensors[ports.size()]->labels())
      for (const flatbuffers::String *text : *texts)
        labels.append(nb::bytes(text->data(), text->size()));
    nb::object tensor = arrays.attr("describe")(
        nb::bytes(info.name), getElementTypeInfo(info.type).name, shape,
        labels);
    ports.push_back({nb::borrow<nb::str>(tensor.attr("name")),
                     tensor.attr("dtype"), info.type});
    described.append(tensor);
  }
  return nb::tuple(described);
}
