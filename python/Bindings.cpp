// The native half of the Python package: it runs a library on NumPy arrays.

#include "Model.h"
#include "dlc/Formats/Draft.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

namespace nb = nanobind;
using namespace dlc;
using namespace dlc::python;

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

static const manifest::Manifest &getManifest(const Model &model) {
  return model.instance->library->getManifest();
}

static nb::dict toDictionary(const auto *entries) {
  nb::dict texts;
  if (entries)
    for (const manifest::Entry *entry : *entries)
      texts[decode(entry->key())] = decode(entry->value());
  return texts;
}

/// The name of each state's output, by that of its input.
static nb::dict listStates(const Model &model) {
  nb::dict names;
  const manifest::Function &own = *getManifest(model).functions()->Get(0);
  if (const auto *states = getManifest(model).states())
    for (const manifest::State *state : *states)
      names[decode(own.inputs()->Get(state->input())->name())] =
          decode(own.outputs()->Get(state->output())->name());
  return names;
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
  nb::register_exception_translator(
      [](const std::exception_ptr &thrown, void *) {
        try {
          std::rethrow_exception(thrown);
        } catch (const loader::Error &error) {
          // A message may have been cut off in the middle of a character.
          nb::object message =
              nb::bytes(error.what()).attr("decode")("utf-8", "replace");
          nb::object type =
              nb::module_::import_("dlc_runtime._errors").attr("RunError");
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
                     return listNames(*getManifest(model).functions());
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
           nb::arg("stream") = nb::none(), nb::arg("stop") = nb::none(),
           "Maps arrays by input name to new arrays by output name.")
      .def("_check_shapes", &Model::checkShapes)
      .def_prop_ro("states", listStates)
      .def_prop_ro("_metadata",
                   [](Model &model) {
                     return toDictionary(getManifest(model).metadata());
                   })
      .def_prop_ro(
          "_files",
          [](Model &model) { return toDictionary(getManifest(model).files()); })
      .def_prop_ro(
          "_context_length",
          [](Model &model) { return getManifest(model).context_length(); })
      .def("_run_on_device", &Model::runOnDevice)
      .def_prop_ro("_parameters", &Model::describeParameters)
      .def_prop_ro("_built_in",
                   [](Model &model) {
                     return listNames(*getManifest(model).built_in());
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
  bindSequence(module);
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

/// `makeOutput` takes a position, and where the output's data is if it has been
/// computed already.
template <typename Run, typename MakeOutput>
nb::dict Model::fillOutputs(Session &session, Run run,
                            MakeOutput makeOutput) const {
  session.context.inferShapes(session.inputs, session.outputs);

  // A graph may list an output twice, and the shape of another may depend on
  // data. Both go to the context's memory, and the second is copied from there
  // unless the run has asked for its array.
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
  if (!late.empty() && !instance->device)
    session.makeOutput = [&](size_t index) {
      if (std::ranges::count(late, index) == 0)
        return;
      results[outputPorts[index].name] = makeOutput(index, nullptr);
      std::erase(late, index);
    };
  {
    nb::gil_scoped_release unlocked;
    run();
  }
  for (size_t index : late)
    results[outputPorts[index].name] =
        makeOutput(index, session.outputs[index].data);
  return results;
}

nb::object Model::run(nb::handle feeds, nb::handle stream, nb::handle stop) {
  if (!PyDict_Check(feeds.ptr()) || nb::len(feeds) != inputPorts.size())
    arrays.attr("check_names")(feeds, inputs);
  if (!stream.is_none() ||
      (instance->device && nb::cast<bool>(arrays.attr("any_on_gpu")(feeds))))
    return nb::module_::import_("dlc_runtime._device")
        .attr("run")(nb::find(this), feeds, stream);

  return withSession([&](Session &session) {
    std::vector<View> views(inputPorts.size());
    for (size_t index = 0; index < inputPorts.size(); ++index)
      session.inputs[index] = bindInput(feeds, inputPorts[index], views[index]);
    session.stop = stop;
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
    PyTuple_SetItem(shape.ptr(), axis,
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
