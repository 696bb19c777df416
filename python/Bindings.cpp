// The native half of the Python package: it runs a library on NumPy arrays.

#include "View.h"
#include "dlc/Formats/Draft.h"
#include "dlc/Loader/Loader.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

namespace nb = nanobind;
using namespace dlc;
using python::View;

namespace {

/// What one call needs, kept for the next.
struct Session {
  explicit Session(const loader::Context &original) : context(original) {}

  loader::Context context;
  std::vector<dlc_input> inputs;
  std::vector<dlc_output> outputs;
};

/// What the functions of a loaded library share.
struct Instance {
  Instance(const std::filesystem::path &path, const loader::Options &options)
      : library(loader::Library::load(path)), original(library, options) {
    if (library->getManifest().gpu())
      device = options.device;
  }

  std::shared_ptr<const loader::Library> library;
  /// It only holds the weights, for its clones.
  loader::Context original;
  std::optional<int> device;
  /// Calls that overlap get a session each. The GIL guards this list.
  std::vector<std::unique_ptr<Session>> idle;
};

class Model {
public:
  Model(std::shared_ptr<Instance> instance, int function);
  Model(const Model &) = delete;

  nb::object run(nb::handle feeds, nb::handle stream);
  /// Throws what a run would for the inputs' shapes, but computes nothing.
  void checkShapes(nb::handle feeds);

  /// `inputs` holds addresses and shapes. `makeOutput` takes a position, a
  /// shape and any address to copy from, and gives an array with an address.
  nb::dict runOnDevice(nb::list inputs, uintptr_t stream,
                       nb::callable makeOutput);

  nb::tuple inputs, outputs;
  std::shared_ptr<Instance> instance;

  nb::tuple describeParameters() const;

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
  template <typename Use>
  nb::dict withSession(Use use);
  template <typename Run, typename MakeOutput>
  nb::dict fillOutputs(Session &session, Run run, MakeOutput makeOutput) const;

  nb::module_ arrays = nb::module_::import_("dlc._arrays");
  nb::object makeEmpty = nb::module_::import_("numpy").attr("empty");
  int function;
  std::vector<Port> inputPorts, outputPorts;
};

} // namespace

static nb::object decode(const flatbuffers::String *text) {
  return nb::bytes(text->data(), text->size())
      .attr("decode")("utf-8", "surrogateescape");
}

template <typename Tables>
static nb::tuple listNames(const Tables &tables) {
  nb::list names;
  for (const auto *table : tables)
    names.append(decode(table->name()));
  return nb::tuple(names);
}

static nb::dict getMetadata(const Model &model) {
  nb::dict metadata;
  if (const auto *entries = model.instance->library->getManifest().metadata())
    for (const manifest::Entry *entry : *entries)
      metadata[decode(entry->key())] = decode(entry->value());
  return metadata;
}

static void throwIfError(int number) {
  if (number == 0)
    return;
  errno = number;
  PyErr_SetFromErrno(PyExc_OSError);
  throw nb::python_error();
}

static void bindDraft(nb::module_ &module) {
  using std::filesystem::path;
  nb::class_<Draft>(module, "Draft")
      .def(nb::init())
      .def("open",
           [](Draft &draft, const path &beside) {
             throwIfError(draft.open(beside.c_str()));
           })
      .def_prop_ro("folder",
                   [](Draft &draft) { return path(draft.getFolder()); })
      .def("commit",
           [](Draft &draft, const path &file, const path &to, bool isDurable) {
             throwIfError(draft.commit(file.c_str(), to.c_str(), isDurable));
           })
      .def("discard", &Draft::discard);
}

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
      .def(
          "__init__",
          [](Model *model, const std::filesystem::path &path, int threads,
             int device, const std::optional<std::filesystem::path> &weights,
             std::optional<uint64_t> seed) {
            loader::Options options{threads, device, weights.value_or(""),
                                    seed};
            new (model) Model(std::make_shared<Instance>(path, options), 0);
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def_ro("inputs", &Model::inputs)
      .def_ro("outputs", &Model::outputs)
      .def_prop_ro("device",
                   [](Model &model) { return model.instance->device; })
      .def_prop_ro("functions",
                   [](Model &model) {
                     return listNames(
                         *model.instance->library->getManifest().functions());
                   })
      .def(
          "function",
          [](Model &model, const std::string &name) {
            return new Model(model.instance,
                             model.instance->library->findFunction(name));
          },
          nb::arg("name"),
          "Another of the library's functions, on the same weights.")
      .def("run", &Model::run, nb::arg("inputs"), nb::kw_only(),
           nb::arg("stream") = nb::none(),
           "Maps arrays by input name to new arrays by output name.")
      .def("_check_shapes", &Model::checkShapes)
      .def_prop_ro("_metadata", getMetadata)
      .def("_run_on_device", &Model::runOnDevice)
      .def_prop_ro("_parameters", &Model::describeParameters)
      .def_prop_ro("_built_in",
                   [](Model &model) {
                     return listNames(
                         *model.instance->library->getManifest().built_in());
                   })
      .def("_read",
           [](Model &model, int index, const nb::ndarray<nb::c_contig> &array) {
             model.instance->original.readParameter(index, array.data(),
                                                    array.nbytes());
           })
      .def("_write",
           [](Model &model, int index,
              const nb::ndarray<nb::ro, nb::c_contig> &array) {
             model.instance->original.writeParameter(index, array.data(),
                                                     array.nbytes());
           })
      .def("_save",
           [](Model &model, const std::filesystem::path &path) {
             model.instance->original.saveState(path);
           })
      .def("_restore", [](Model &model, const std::filesystem::path &path) {
        model.instance->original.restoreState(path);
      });

  bindDraft(module);
  module.def("read_capsule", [](const nb::ndarray<nb::ro> &array) {
    auto list = [&](const int64_t *sizes) {
      return std::vector(sizes, sizes + array.ndim());
    };
    return nb::make_tuple(
        reinterpret_cast<uintptr_t>(array.data()),
        nb::make_tuple(array.dtype().code, array.dtype().bits),
        list(array.shape_ptr()), list(array.stride_ptr()),
        nb::capsule(new nb::ndarray<nb::ro>(array), [](void *held) noexcept {
          delete static_cast<nb::ndarray<nb::ro> *>(held);
        }));
  });
  module.def("make_exporter", [](nb::handle owner, uintptr_t address,
                                 const std::vector<size_t> &shape, uint8_t code,
                                 uint8_t bits, int device) {
    return nb::ndarray<nb::array_api>(
        reinterpret_cast<void *>(address), shape.size(), shape.data(), owner,
        nullptr, {code, bits, 1}, nb::device::cuda::value, device);
  });
}

template <typename Use>
nb::dict Model::withSession(Use use) {
  auto &idle = instance->idle;
  std::unique_ptr<Session> session;
  if (idle.empty()) {
    session = std::make_unique<Session>(instance->original);
  } else {
    session = std::move(idle.back());
    idle.pop_back();
  }
  session->context.selectFunction(function);
  session->inputs.resize(inputPorts.size());
  session->outputs.resize(outputPorts.size());
  try {
    nb::dict results = use(*session);
    idle.push_back(std::move(session));
    return results;
  } catch (...) {
    idle.push_back(std::move(session));
    throw;
  }
}

/// `makeOutput` takes a position, and where the output's data is if it has been
/// computed already.
template <typename Run, typename MakeOutput>
nb::dict Model::fillOutputs(Session &session, Run run,
                            MakeOutput makeOutput) const {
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
    results[port.name] = isLate ? nb::none() : makeOutput(index, nullptr);
    if (isLate)
      late.push_back(index);
  }
  {
    nb::gil_scoped_release unlocked;
    run();
  }
  for (size_t index : late)
    results[outputPorts[index].name] =
        makeOutput(index, session.outputs[index].data);
  return results;
}

nb::object Model::run(nb::handle feeds, nb::handle stream) {
  if (!PyDict_Check(feeds.ptr()) || nb::len(feeds) != inputPorts.size())
    arrays.attr("check_names")(feeds, inputs);
  if (!stream.is_none() ||
      (instance->device && nb::cast<bool>(arrays.attr("any_on_gpu")(feeds))))
    return nb::module_::import_("dlc._device")
        .attr("run")(nb::find(this), feeds, stream);

  return withSession([&](Session &session) {
    std::vector<View> views(inputPorts.size());
    for (size_t index = 0; index < inputPorts.size(); ++index)
      session.inputs[index] = bindInput(feeds, inputPorts[index], views[index]);
    return fillOutputs(
        session, [&] { session.context.run(session.inputs, session.outputs); },
        [&](size_t index, const void *computed) {
          dlc_output &output = session.outputs[index];
          nb::object array = makeOutput(outputPorts[index], output);
          if (computed)
            std::memcpy(output.data, computed, output.bytes);
          return array;
        });
  });
}

void Model::checkShapes(nb::handle feeds) {
  withSession([&](Session &session) {
    std::vector<View> views(inputPorts.size());
    for (size_t index = 0; index < inputPorts.size(); ++index)
      session.inputs[index] = bindInput(feeds, inputPorts[index], views[index]);
    session.context.inferShapes(session.inputs, session.outputs);
    return nb::dict();
  });
}

nb::dict Model::runOnDevice(nb::list given, uintptr_t stream,
                            nb::callable makeOutput) {
  return withSession([&](Session &session) {
    for (size_t index = 0; index < inputPorts.size(); ++index) {
      auto shape = nb::cast<std::vector<int64_t>>(given[index][1]);
      dlc_input &input = session.inputs[index] = {
          reinterpret_cast<void *>(nb::cast<uintptr_t>(given[index][0])),
          inputPorts[index].type,
          static_cast<int32_t>(shape.size()),
          {}};
      std::copy_n(shape.begin(), std::min(input.rank, DLC_MAX_RANK),
                  input.shape);
    }
    return fillOutputs(
        session,
        [&] {
          session.context.runOnDevice(session.inputs, session.outputs,
                                      reinterpret_cast<void *>(stream));
        },
        [&](size_t index, const void *computed) {
          dlc_output &output = session.outputs[index];
          nb::object array = makeOutput(
              index, std::vector(output.shape, output.shape + output.rank),
              reinterpret_cast<uintptr_t>(computed));
          output.data = reinterpret_cast<void *>(
              nb::cast<uintptr_t>(array.attr("address")));
          output.capacity = output.bytes;
          return array;
        });
  });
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

Model::Model(std::shared_ptr<Instance> shared, int function)
    : instance(std::move(shared)), function(function) {
  const loader::Library &library = *instance->library;
  const manifest::Function &own =
      *library.getManifest().functions()->Get(function);
  inputs = describe(library.getInputs(function), *own.inputs(), inputPorts);
  outputs = describe(library.getOutputs(function), *own.outputs(), outputPorts);
}

nb::tuple Model::describeParameters() const {
  std::vector<Port> ports;
  return describe(instance->library->getParameters(),
                  *instance->library->getManifest().variables(), ports);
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
