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
  if (manifestFile.isForeign())
    throw Error(path.string() + ": was compiled for another architecture (" +
                manifestFile->cpu()->str() + ")");
  if (!handle) {
    std::string cause = dlerror();
    if (std::string name = spellUniquely(path) + ": "; cause.starts_with(name))
      cause.erase(0, name.size());
    throw Error(path.string() + ": cannot be loaded: " + cause);
  }

  if (std::string missing = api.find(handle.get(), manifestFile->name()->str());
      !missing.empty())
    throw Error(path.string() + ": has no function " + missing);

  auto describe = [&](auto getInfo, auto... function) {
    std::vector<dlc_tensor_info> infos;
    dlc_tensor_info info;
    for (int index = 0; getInfo(function..., index, &info) == DLC_OK; ++index)
      infos.push_back(info);
    return infos;
  };
  for (int index = 0; std::cmp_less(index, manifestFile->functions()->size());
       ++index)
    functions.push_back({describe(api.function_input_info, index),
                         describe(api.function_output_info, index)});
  parameters = describe(api.parameter_info);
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

void Library::setAllocator(const dlc_allocator &allocator) const {
  if (api.set_allocator(&allocator) != DLC_OK)
    throw Error("an allocator needs both functions, and must be set while the "
                "library has no context");
}

Context::Context(std::shared_ptr<const Library> loaded, const Options &given)
    : library(std::move(loaded)) {
  // The library would find the same file, but under its odd spelling.
  const manifest::Manifest &model = library->getManifest();
  fs::path weights = given.weights;
  if (weights.empty() && model.parameters()->size() > 0)
    weights = library->folder / getWeightsFile(model);
  dlc_options options = {
      sizeof(options), given.threads,
      given.device,    weights.empty() ? nullptr : weights.c_str(),
      nullptr,         given.seed ? &*given.seed : nullptr};
  char error[1024];
  context = library->api.create_context(&options, error, sizeof(error));
  if (!context)
    throw Error(error);
}

Context::Context(const Context &original) : library(original.library) {
  char error[1024];
  context = library->api.clone_context(original.context, error, sizeof(error));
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
  const dlc_launch_time *times = library->api.stop_profile(context, &count);
  return {times, count};
}
