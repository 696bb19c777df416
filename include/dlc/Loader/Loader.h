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
#include "dlc/Runtime/API.h"

#include <memory>
#include <span>

namespace dlc::loader {

class Library {
public:
  /// Loads the file now at `path`, even if an earlier one is still loaded.
  static std::shared_ptr<const Library> load(const std::filesystem::path &path);

  const manifest::Manifest &getManifest() const { return *manifestFile; }
  std::span<const dlc_tensor_info> getInputs() const { return inputs; }
  std::span<const dlc_tensor_info> getOutputs() const { return outputs; }

private:
  friend class Context;
  explicit Library(const std::filesystem::path &path);

  std::filesystem::path folder;
  ManifestFile manifestFile;
  std::unique_ptr<void, int (*)(void *)> handle;
  std::vector<dlc_tensor_info> inputs, outputs;

  decltype(&dlc_model_create_context) createContext;
  decltype(&dlc_model_clone_context) cloneContext;
  decltype(&dlc_model_destroy_context) destroyContext;
  decltype(&dlc_model_run) run;
  decltype(&dlc_model_run_on_device) runOnDevice;
  decltype(&dlc_model_infer_shapes) inferShapes;
  decltype(&dlc_model_error_message) errorMessage;
  decltype(&dlc_model_start_profile) startProfile;
  decltype(&dlc_model_stop_profile) stopProfile;
};

/// As `dlc_options`.
struct Options {
  int threads = 0;
  int device = 0;
  std::filesystem::path weights = {};
};

/// Runs a library, one call at a time. API.h documents the calls.
class Context {
public:
  explicit Context(std::shared_ptr<const Library> library,
                   const Options &options = {});
  /// Shares the weights.
  Context(const Context &original);
  Context &operator=(const Context &) = delete;
  ~Context() { library->destroyContext(context); }

  /// The outputs' data is the context's, and is valid until its next run.
  std::vector<dlc_output> run(std::span<const dlc_input> inputs);
  void run(std::span<const dlc_input> inputs, std::span<dlc_output> outputs) {
    call(library->run, inputs, outputs);
  }
  void runOnDevice(std::span<const dlc_input> inputs,
                   std::span<dlc_output> outputs, void *stream) {
    call(library->runOnDevice, inputs, outputs, stream);
  }
  void inferShapes(std::span<const dlc_input> inputs,
                   std::span<dlc_output> outputs) {
    call(library->inferShapes, inputs, outputs);
  }

  void startProfile() { library->startProfile(context); }
  std::span<const dlc_launch_time> stopProfile();

private:
  template <typename Function, typename... More>
  void call(Function function, std::span<const dlc_input> inputs,
            std::span<dlc_output> outputs, More... more) {
    checkCounts(inputs.size(), outputs.size());
    if (function(context, inputs.data(), outputs.data(), more...) != DLC_OK)
      throw Error(library->errorMessage(context));
  }
  void checkCounts(size_t inputs, size_t outputs) const;

  std::shared_ptr<const Library> library;
  dlc_context *context;
};

} // namespace dlc::loader

#endif // DLC_LOADER_LOADER_H
