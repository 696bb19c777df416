// Loads a compiled model that is chosen at run time. Needs nothing of LLVM.
//
//   loader::Context context(loader::Library::load("model.so"));
//   dlc_input x = {data, DLC_FLOAT32, 2, {1, 64}};
//   std::vector<dlc_output> outputs = context.run({&x, 1});
//
// Failures are thrown as `loader::Error`.

#ifndef DLC_LOADER_LOADER_H
#define DLC_LOADER_LOADER_H

#include "dlc/Loader/ManifestFile.h"
#include "dlc/Runtime/Functions.h"

#include <memory>
#include <optional>
#include <span>

namespace dlc::loader {

class Library {
public:
  /// Loads the file now at `path`, even if an earlier one is still loaded.
  static std::shared_ptr<const Library> load(const std::filesystem::path &path);

  const manifest::Manifest &getManifest() const { return *manifestFile; }
  std::span<const dlc_tensor_info> getInputs(int function = 0) const {
    return functions.at(function).inputs;
  }
  std::span<const dlc_tensor_info> getOutputs(int function = 0) const {
    return functions.at(function).outputs;
  }
  /// Of a library that trains.
  std::span<const dlc_tensor_info> getParameters() const { return parameters; }
  int findFunction(const std::string &name) const;

  const Functions &getFunctions() const { return api; }

  /// Before the first context.
  void setAllocator(const dlc_allocator &allocator) const;

private:
  friend class Context;
  explicit Library(const std::filesystem::path &path);

  std::filesystem::path folder;
  ManifestFile manifestFile;
  std::unique_ptr<void, int (*)(void *)> handle;
  struct Function {
    std::vector<dlc_tensor_info> inputs, outputs;
  };
  std::vector<Function> functions;
  std::vector<dlc_tensor_info> parameters;

  Functions api = {};
};

/// As `dlc_options`.
struct Options {
  int threads = 0;
  int device = 0;
  std::filesystem::path weights = {};
  std::optional<uint64_t> seed = {};
};

/// Runs a library, one call at a time. API.h documents the calls.
class Context {
public:
  explicit Context(std::shared_ptr<const Library> library,
                   const Options &options = {});
  /// Shares the weights.
  Context(const Context &original);
  Context &operator=(const Context &) = delete;
  ~Context() { library->api.destroy_context(context); }

  void selectFunction(int index) {
    check(library->api.select_function(context, index));
    selected = index;
  }

  /// The outputs' data is the context's, and is valid until its next run.
  std::vector<dlc_output> run(std::span<const dlc_input> inputs);
  void run(std::span<const dlc_input> inputs, std::span<dlc_output> outputs) {
    call(library->api.run, inputs, outputs);
  }
  void runOnDevice(std::span<const dlc_input> inputs,
                   std::span<dlc_output> outputs, void *stream) {
    call(library->api.run_on_device, inputs, outputs, stream);
  }
  void inferShapes(std::span<const dlc_input> inputs,
                   std::span<dlc_output> outputs) {
    call(library->api.infer_shapes, inputs, outputs);
  }

  /// A library of the first release never calls them.
  void setHooks(const dlc_hooks &hooks) {
    if (library->api.set_hooks)
      library->api.set_hooks(context, &hooks);
  }

  void startProfile() { library->api.start_profile(context); }
  std::span<const dlc_launch_time> stopProfile();

  void readParameter(int index, void *data, size_t bytes) {
    check(library->api.read_parameter(context, index, data, bytes));
  }
  void writeParameter(int index, const void *data, size_t bytes) {
    check(library->api.write_parameter(context, index, data, bytes));
  }
  void saveState(const std::filesystem::path &path) {
    check(library->api.save_state(context, path.c_str()));
  }
  void restoreState(const std::filesystem::path &path) {
    check(library->api.restore_state(context, path.c_str()));
  }

  /// For the rest of the C API.
  dlc_context *get() const { return context; }
  void check(dlc_status status) const {
    if (status != DLC_OK)
      throw Error(library->api.error_message(context));
  }

private:
  template <typename Function, typename... More>
  void call(Function function, std::span<const dlc_input> inputs,
            std::span<dlc_output> outputs, More... more) {
    checkCounts(inputs.size(), outputs.size());
    check(function(context, inputs.data(), outputs.data(), more...));
  }
  void checkCounts(size_t inputs, size_t outputs) const;

  std::shared_ptr<const Library> library;
  dlc_context *context;
  int selected = 0;
};

} // namespace dlc::loader

#endif // DLC_LOADER_LOADER_H
