// The native half of `dlc.Stream` and `dlc.Decoder`: a sequence's state.

#include "Model.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>

namespace dlc::python {

class Sequence {
public:
  using Tokens =
      nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

  Sequence(Model &model, Sequence *original);
  Sequence(const Sequence &) = delete;
  ~Sequence() { api.destroy_sequence(sequence); }

  nb::dict run(nb::dict feeds);
  void setInput(int index, nb::dict feeds);
  void append(const Tokens &tokens) {
    call({this}, api.append, sequence, tokens.data(), tokens.size());
  }
  static void decode(const std::vector<Sequence *> &all, const Tokens &tokens);
  void rewind(int64_t length) { call({this}, api.rewind, sequence, length); }
  int64_t sample(float temperature, int32_t topK, float topP, uint64_t seed) {
    dlc_sampling sampling = {temperature, topK, topP, seed};
    int64_t token = 0;
    call({this}, api.sample, sequence, &sampling, &token);
    return token;
  }
  nb::object getLogits() const;
  int64_t getLength() const { return api.sequence_length(sequence); }
  bool isEnd(int64_t token) const { return api.is_end_token(token); }

private:
  /// Keeps other threads from the sequences while the GIL is released.
  class Claim {
  public:
    explicit Claim(std::vector<Sequence *> all) : all(std::move(all)) {
      for (Sequence *each : this->all)
        each->requireIdle();
      for (Sequence *each : this->all)
        each->isBusy = true;
    }
    Claim(const Claim &) = delete;
    ~Claim() {
      for (Sequence *each : all)
        each->isBusy = false;
    }

  private:
    std::vector<Sequence *> all;
  };

  void requireIdle() const {
    if (isBusy)
      throw loader::Error("another thread is using the sequence");
  }
  void call(std::vector<Sequence *> used, auto function, auto... arguments) {
    Claim claim(std::move(used));
    model.withSession([&](Session &session) {
      {
        nb::gil_scoped_release unlocked;
        session.context.check(function(session.context.get(), arguments...));
      }
      return nb::dict();
    });
  }

  Model model;
  const Functions &api;
  dlc_sequence *sequence = nullptr;
  bool isBusy = false;
};

Sequence::Sequence(Model &given, Sequence *original)
    : model(given.instance, 0), api(model.instance->library->getFunctions()) {
  if (!api.create_sequence)
    throw loader::Error(
        "the library is too old to keep state; compile it again");
  if (original)
    original->requireIdle();
  model.withSession([&](Session &session) {
    dlc_context *context = session.context.get();
    sequence = original ? api.clone_sequence(context, original->sequence)
                        : api.create_sequence(context);
    session.context.check(sequence ? DLC_OK : DLC_INVALID_ARGUMENT);
    return nb::dict();
  });
}

nb::dict Sequence::run(nb::dict feeds) {
  Claim claim({this});
  return model.withSession([&](Session &session) {
    std::vector<View> views(model.inputPorts.size());
    for (size_t index = 0; index < views.size(); ++index)
      if (const Model::Port &port = model.inputPorts[index];
          feeds.contains(port.name))
        session.inputs[index] = model.bindInput(feeds, port, views[index]);
    std::ranges::fill(session.outputs, dlc_output{});
    {
      nb::gil_scoped_release unlocked;
      session.context.check(api.run_sequence(session.context.get(), sequence,
                                             session.inputs.data(),
                                             session.outputs.data()));
    }
    nb::dict results;
    for (size_t index = 0; index < model.outputPorts.size(); ++index) {
      dlc_output &output = session.outputs[index];
      if (const void *computed = output.data; output.type) {
        const Model::Port &port = model.outputPorts[index];
        results[port.name] = model.makeOutput(port, output);
        std::memcpy(output.data, computed, output.bytes);
      }
    }
    return results;
  });
}

void Sequence::setInput(int index, nb::dict feeds) {
  View view;
  dlc_input input = model.bindInput(feeds, model.inputPorts.at(index), view);
  call({this}, api.set_input, sequence, index, &input);
}

void Sequence::decode(const std::vector<Sequence *> &all,
                      const Tokens &tokens) {
  if (all.empty() || all.size() != tokens.size())
    throw loader::Error("there must be one token for each decoder");
  std::vector<dlc_sequence *> sequences;
  for (Sequence *each : all) {
    if (each->model.instance != all[0]->model.instance)
      throw loader::Error("the decoders must be of one loaded model");
    sequences.push_back(each->sequence);
  }
  all[0]->call(all, all[0]->api.decode, sequences.data(), tokens.data(),
               all.size());
}

nb::object Sequence::getLogits() const {
  requireIdle();
  size_t count = 0;
  const float *logits = api.logits(sequence, &count);
  if (!logits)
    return nb::none();
  return nb::ndarray<nb::numpy, float>(const_cast<float *>(logits), {count})
      .cast(nb::rv_policy::copy);
}

void bindSequence(nb::module_ &module) {
  nb::class_<Sequence>(module, "Sequence")
      .def(nb::init<Model &, Sequence *>(), nb::arg(), nb::arg().none())
      .def("run", &Sequence::run)
      .def("set_input", &Sequence::setInput)
      .def("append", &Sequence::append)
      .def_static("decode", &Sequence::decode)
      .def("rewind", &Sequence::rewind)
      .def("sample", &Sequence::sample)
      .def("is_end", &Sequence::isEnd)
      .def_prop_ro("logits", &Sequence::getLogits)
      .def_prop_ro("length", &Sequence::getLength);
}

} // namespace dlc::python
