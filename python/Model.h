// A loaded library, as Python sees it.

#ifndef DLC_PYTHON_MODEL_H
#define DLC_PYTHON_MODEL_H

#include "View.h"
#include "dlc/Loader/Loader.h"

#include <chrono>
#include <functional>

namespace dlc::python {

namespace nb = nanobind;

/// What one call needs, kept for the next.
struct Session {
  explicit Session(const loader::Context &original);
  Session(const Session &) = delete;

  loader::Context context;
  std::vector<dlc_input> inputs;
  std::vector<dlc_output> outputs;

  /// These last for one call. The first makes the array for an output whose
  /// shape depends on data, and the second says whether to stop.
  std::function<void(size_t)> makeOutput;
  nb::handle stop;
  /// What Python raised during the call, as on Ctrl-C.
  std::exception_ptr raised;

private:
  void *allocateOutput(int index, const dlc_output &output);
  bool shouldStop();

  std::chrono::steady_clock::time_point lastAsked;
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

  nb::object run(nb::handle feeds, nb::handle stream, nb::handle stop);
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
  friend class Sequence;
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

  nb::module_ arrays = nb::module_::import_("dlc_runtime._arrays");
  nb::object makeEmpty = nb::module_::import_("numpy").attr("empty");
  int function;
  std::vector<Port> inputPorts, outputPorts;
};

template <typename Use>
nb::dict Model::withSession(Use use) {
  auto &idle = instance->idle;
  std::exception_ptr raised;
  auto giveBack = [&](Session *session) {
    raised = std::exchange(session->raised, nullptr);
    session->makeOutput = nullptr;
    session->stop = {};
    idle.emplace_back(session);
  };
  try {
    if (idle.empty())
      idle.push_back(std::make_unique<Session>(instance->original));
    std::unique_ptr<Session, decltype(giveBack)> session(idle.back().release(),
                                                         giveBack);
    idle.pop_back();
    session->context.selectFunction(function);
    session->inputs.resize(inputPorts.size());
    session->outputs.resize(outputPorts.size());
    return use(*session);
  } catch (const loader::Error &error) {
    if (raised)
      std::rethrow_exception(raised);
    if (!instance->device ||
        !nb::cast<bool>(nb::module_::import_("dlc_runtime._cuda")
                            .attr("free_spare_after")(error.what())))
      throw;
  }
  return withSession(use);
}

void bindSequence(nb::module_ &module);

} // namespace dlc::python

#endif // DLC_PYTHON_MODEL_H
