// Runs compiled models from C++20. Failures are thrown as `dlc::Error`.
//
//   dlc::Model model(DLC_FUNCTIONS(resnet));
//   dlc::Context context(model);
//   auto outputs = context.run({{pixels, {1, 3, 224, 224}}});

#ifndef DLC_MODEL_H
#define DLC_MODEL_H

#include "dlc/Runtime/Functions.h"

#ifdef __GLIBC__
#include <link.h>
#endif

#include <algorithm>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

namespace dlc {

struct Error : std::runtime_error {
  explicit Error(const std::string &message,
                 dlc_status status = DLC_INVALID_ARGUMENT)
      : std::runtime_error(message), status(status) {}
  dlc_status status;
};

/// Specialise this for a type of your own, such as a half.
template <typename T>
inline constexpr dlc_type typeOf = [] {
  static_assert(std::is_integral_v<T>, "no dlc_type is known for this type");
  constexpr dlc_type types[][2] = {{DLC_UINT8, DLC_INT8},
                                   {DLC_UINT16, DLC_INT16},
                                   {DLC_UINT32, DLC_INT32},
                                   {DLC_UINT64, DLC_INT64}};
  return types[sizeof(T) == 8 ? 3 : sizeof(T) / 2][std::is_signed_v<T>];
}();
template <>
inline constexpr dlc_type typeOf<bool> = DLC_BOOL;
template <>
inline constexpr dlc_type typeOf<float> = DLC_FLOAT32;
template <>
inline constexpr dlc_type typeOf<double> = DLC_FLOAT64;

/// Refers to the caller's elements.
struct Input : dlc_input {
  template <std::ranges::contiguous_range Elements>
  Input(const Elements &elements, const std::vector<int64_t> &sizes)
      : dlc_input{std::ranges::data(elements),
                  typeOf<std::ranges::range_value_t<Elements>>,
                  static_cast<int32_t>(sizes.size()),
                  {}} {
    double count = 1;
    for (int64_t size : sizes)
      count *= static_cast<double>(size);
    if (sizes.size() > DLC_MAX_RANK ||
        count != static_cast<double>(std::ranges::size(elements)))
      throw Error("an input's shape does not fit its " +
                  std::to_string(std::ranges::size(elements)) + " elements");
    std::ranges::copy(sizes, shape);
  }
};

/// Valid until its context runs again.
struct Output : dlc_output {
  std::span<const int64_t> sizes() const { return {shape, shape + rank}; }

  template <typename T>
  std::span<const T> as() const {
    if (type != typeOf<T>)
      throw Error("the output has another element type");
    return {static_cast<const T *>(data), bytes / sizeof(T)};
  }
};

/// Copies share the library, which stays loaded while a context needs it.
class Model {
public:
  explicit Model(const Functions &functions) : functions(functions) {}

#ifdef __GLIBC__
  static Model load(const std::filesystem::path &path) {
    void *library =
        dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library)
      throw Error(dlerror());
    Model model(Functions{});
    model.library = {library, dlclose};
    if (!model.functions.find(library, findName(library)).empty())
      throw Error(path.string() + ": not a library compiled by dlc");
    return model;
  }
#endif

  std::vector<dlc_tensor_info> inputs(int function = 0) const {
    return describe(functions.function_input_info, function);
  }
  std::vector<dlc_tensor_info> outputs(int function = 0) const {
    return describe(functions.function_output_info, function);
  }

  /// Threads for `dlc_options::executor`, which any models can share.
  std::shared_ptr<dlc_executor> makePool(int threads = 0) const {
    dlc_executor *pool = functions.create_pool(threads);
    if (!pool)
      throw Error("cannot make a pool of " + std::to_string(threads) +
                  " threads");
    return {pool, [self = *this](dlc_executor *pool) {
              self.functions.destroy_pool(pool);
            }};
  }

  /// For the rest of the C API.
  Functions functions;

private:
#ifdef __GLIBC__
  /// The prefix of the names that a library exports.
  static std::string findName(void *library) {
    link_map *map = nullptr;
    dlinfo(library, RTLD_DI_LINKMAP, static_cast<void *>(&map));
    uintptr_t start = 0, size = 0;
    for (const auto *entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
      start = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : start;
      size = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : size;
    }
    std::string_view names(reinterpret_cast<const char *>(start), size);
    names = names.substr(0, names.rfind("_create_context"));
    return std::string(names.substr(names.rfind('\0') + 1));
  }
#endif

  static std::vector<dlc_tensor_info> describe(auto getInfo, int function) {
    std::vector<dlc_tensor_info> infos;
    for (dlc_tensor_info info;
         getInfo(function, static_cast<int>(infos.size()), &info) == DLC_OK;)
      infos.push_back(info);
    return infos;
  }

  std::shared_ptr<void> library;
};

/// Paths are given so on every platform.
inline std::string toUTF8(const std::filesystem::path &path) {
  std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

/// Serves one call at a time.
class Context {
public:
  explicit Context(Model loaded, dlc_options options = {})
      : model(std::move(loaded)) {
    options.size = sizeof(options);
    adopt(model.functions.create_context, &options);
  }

  /// Another context with the same options, which shares the weights.
  Context clone() const { return {model, get()}; }

  /// Chooses what `run` calls from now on.
  void select(const std::string &name) {
    int index = model.functions.find_function(name.c_str());
    if (index < 0)
      throw Error("the library has no function '" + name + "'");
    check(model.functions.select_function(get(), index));
    selected = index;
  }

  std::span<const Output> run(const std::vector<Input> &inputs) {
    static_assert(sizeof(Input) == sizeof(dlc_input) &&
                  sizeof(Output) == sizeof(dlc_output));
    outputs.assign(describe(selected, inputs.size()).output_count, {});
    check(model.functions.run(get(), inputs.data(), outputs.data()));
    return outputs;
  }

  /// For a library that trains. Returns the loss.
  double step(const std::vector<Input> &inputs, double rate) {
    describe(model.functions.find_function("step"), inputs.size() + 1);
    double loss = 0;
    check(model.functions.step(get(), inputs.data(), rate, &loss));
    return loss;
  }
  void save(const std::filesystem::path &path) {
    check(model.functions.save_state(get(), toUTF8(path).c_str()));
  }
  void restore(const std::filesystem::path &path) {
    check(model.functions.restore_state(get(), toUTF8(path).c_str()));
  }

  /// For the rest of the C API.
  dlc_context *get() const { return context.get(); }
  void check(dlc_status status) const {
    if (status != DLC_OK)
      throw Error(model.functions.error_message(get()), status);
  }

  Context(Context &&) = default;
  Context &operator=(Context &&) = default;

private:
  friend class Sequence;

  Context(Model loaded, const dlc_context *original)
      : model(std::move(loaded)) {
    adopt(model.functions.clone_context, original);
  }

  void adopt(auto create, const auto *source) {
    char error[1024];
    dlc_context *made = create(source, error, sizeof(error));
    if (!made)
      throw Error(error);
    context = {made, [owner = model](dlc_context *made) {
                 owner.functions.destroy_context(made);
               }};
  }

  dlc_function_info describe(int function, size_t inputs) const {
    dlc_function_info info;
    if (model.functions.function_info(function, &info) != DLC_OK)
      throw Error("the library does not train");
    if (inputs != static_cast<size_t>(info.input_count))
      throw Error(std::string("'") + info.name +
                  "' is given the wrong number of inputs");
    return info;
  }

  Model model;
  std::shared_ptr<dlc_context> context;
  std::vector<Output> outputs;
  int selected = 0;
};

/// The state of one text or stream. It runs on a context, which must outlast
/// it.
class Sequence {
public:
  explicit Sequence(Context &context) : Sequence(context, nullptr) {}
  Sequence clone() const { return {*context, get()}; }

  /// `inputs` and the result leave out the state. The model is the library's
  /// first function.
  std::span<const Output> run(const std::vector<Input> &inputs) {
    dlc_function_info info;
    api().function_info(0, &info);
    std::vector<dlc_input> all(info.input_count);
    size_t given = 0;
    for (int index = 0; index < info.input_count; ++index)
      if (!api().is_state(index) && given++ < inputs.size())
        all[index] = inputs[given - 1];
    if (given != inputs.size())
      throw Error("the model takes " + std::to_string(given) +
                  " inputs beside its state");
    std::vector<Output> &outputs = context->outputs;
    outputs.assign(info.output_count, {});
    context->check(
        api().run_sequence(context->get(), get(), all.data(), outputs.data()));
    std::erase_if(outputs,
                  [](const Output &output) { return output.type == 0; });
    return outputs;
  }

  void setInput(int index, const Input &input) {
    context->check(api().set_input(context->get(), get(), index, &input));
  }
  /// Returns the logits.
  std::span<const float> append(std::span<const int64_t> tokens) {
    context->check(
        api().append(context->get(), get(), tokens.data(), tokens.size()));
    return logits();
  }
  /// Appends one token to each, on the context of the first.
  static void decode(std::span<const Sequence> all,
                     std::span<const int64_t> tokens) {
    if (all.empty() || all.size() != tokens.size())
      throw Error("there must be one token for each sequence");
    std::vector<dlc_sequence *> handles;
    for (const Sequence &each : all) {
      if (each.api().decode != all[0].api().decode)
        throw Error("the sequences must be of one model");
      handles.push_back(each.get());
    }
    Context &first = *all[0].context;
    first.check(all[0].api().decode(first.get(), handles.data(), tokens.data(),
                                    all.size()));
  }
  void rewind(int64_t length) {
    context->check(api().rewind(context->get(), get(), length));
  }
  int64_t sample(const dlc_sampling &sampling = {}) const {
    int64_t token = 0;
    context->check(api().sample(context->get(), get(), &sampling, &token));
    return token;
  }

  int64_t length() const { return api().sequence_length(get()); }
  std::span<const float> logits() const {
    size_t count = 0;
    const float *first = api().logits(get(), &count);
    return {first, count};
  }
  dlc_sequence *get() const { return sequence.get(); }

private:
  Sequence(Context &context, const dlc_sequence *original)
      : context(&context), sequence(nullptr, api().destroy_sequence) {
    if (!api().create_sequence)
      throw Error("the library is too old to keep state; compile it again");
    sequence.reset(original ? api().clone_sequence(context.get(), original)
                            : api().create_sequence(context.get()));
    context.check(sequence ? DLC_OK : DLC_INVALID_ARGUMENT);
  }
  const Functions &api() const { return context->model.functions; }

  Context *context;
  std::unique_ptr<dlc_sequence, void (*)(dlc_sequence *)> sequence;
};

} // namespace dlc

#endif // DLC_MODEL_H
