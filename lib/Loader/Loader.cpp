// Opens a library with dlopen, and finds its functions through its manifest.

#include "dlc/Loader/Loader.h"

#include <dlfcn.h>
#include <sys/stat.h>

using namespace dlc::loader;
namespace fs = std::filesystem;

std::shared_ptr<const Library> Library::load(const fs::path &path) {
  return std::shared_ptr<const Library>(new Library(path));
}

/// dlopen answers a name that it has seen with the library that it loaded then,
/// even if the file has been replaced. So each file gets its own spelling of
/// the path, with its inode's bits written as "/." and "/".
static std::string spellUniquely(const fs::path &path) {
  struct stat status = {};
  stat(path.c_str(), &status);
  std::string spelling;
  for (ino_t bits = status.st_ino; bits; bits >>= 1)
    spelling += bits & 1 ? "/." : "/";
  return spelling + fs::absolute(path).string();
}

Library::Library(const fs::path &path)
    : folder(fs::absolute(path).parent_path()), manifestFile(path),
      handle(dlopen(spellUniquely(path).c_str(), RTLD_NOW | RTLD_LOCAL),
             dlclose) {
  if (!handle) {
    std::string cause = dlerror();
    if (std::string name = spellUniquely(path) + ": "; cause.starts_with(name))
      cause.erase(0, name.size());
    throw Error(path.string() + ": cannot be loaded: " + cause);
  }

  auto find = [&]<typename Function>(Function &function, const char *suffix) {
    std::string name = manifestFile->name()->str() + "_" + suffix;
    function = reinterpret_cast<Function>(dlsym(handle.get(), name.c_str()));
    if (!function)
      throw Error(path.string() + ": has no function " + name);
  };
  find(createContext, "create_context");
  find(cloneContext, "clone_context");
  find(destroyContext, "destroy_context");
  find(run, "run");
  find(runOnDevice, "run_on_device");
  find(inferShapes, "infer_shapes");
  find(errorMessage, "error_message");
  find(startProfile, "start_profile");
  find(stopProfile, "stop_profile");
  find(selectFunction, "select_function");
  find(readParameter, "read_parameter");
  find(writeParameter, "write_parameter");
  find(saveState, "save_state");
  find(restoreState, "restore_state");

  auto describe = [&](const char *suffix, auto... function) {
    dlc_status (*getInfo)(decltype(function)..., int, dlc_tensor_info *);
    find(getInfo, suffix);
    std::vector<dlc_tensor_info> infos;
    dlc_tensor_info info;
    for (int index = 0; getInfo(function..., index, &info) == DLC_OK; ++index)
      infos.push_back(info);
    return infos;
  };
  for (int index = 0; std::cmp_less(index, manifestFile->functions()->size());
       ++index)
    functions.push_back({describe("function_input_info", index),
                         describe("function_output_info", index)});
  parameters = describe("parameter_info");
}

int Library::findFunction(const std::string &name) const {
  std::string known;
  for (int index = 0; std::cmp_less(index, functions.size()); ++index) {
    std::string other = manifestFile->functions()->Get(index)->name()->str();
    if (other == name)
      return index;
    known += (index ? ", " : "") + other;
  }
  throw Error("the library has no function '" + name + "', only " + known);
}

Context::Context(std::shared_ptr<const Library> loaded, const Options &given)
    : library(std::move(loaded)) {
  // The library would find the same file, but under its odd spelling.
  const manifest::Manifest &model = library->getManifest();
  fs::path weights = given.weights;
  if (weights.empty() && model.parameters()->size() > 0)
    weights = library->folder / (model.name()->str() + ".safetensors");
  dlc_options options = {sizeof(options), given.threads, given.device,
                         weights.empty() ? nullptr : weights.c_str()};
  char error[1024];
  context = library->createContext(&options, error, sizeof(error));
  if (!context)
    throw Error(error);
}

Context::Context(const Context &original) : library(original.library) {
  char error[1024];
  context = library->cloneContext(original.context, error, sizeof(error));
  if (!context)
    throw Error(error);
}

std::vector<dlc_output> Context::run(std::span<const dlc_input> inputs) {
  std::vector<dlc_output> outputs(library->getOutputs(selected).size());
  run(inputs, outputs);
  return outputs;
}

void Context::checkCounts(size_t inputs, size_t outputs) const {
  const Library::Function &function = library->functions[selected];
  if (inputs != function.inputs.size() || outputs != function.outputs.size())
    throw Error("the model has " + std::to_string(function.inputs.size()) +
                " inputs and " + std::to_string(function.outputs.size()) +
                " outputs");
}

std::span<const dlc_launch_time> Context::stopProfile() {
  size_t count;
  const dlc_launch_time *times = library->stopProfile(context, &count);
  return {times, count};
}
