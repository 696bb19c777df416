// Reads a library's manifest from its file, without running any of its code.

#ifndef DLC_LOADER_MANIFESTFILE_H
#define DLC_LOADER_MANIFESTFILE_H

#include "dlc/Runtime/Manifest.h"

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace dlc::loader {

/// What the loader throws. The message is fit to show to a user.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The verified manifest of a .so or .o file.
class ManifestFile {
public:
  explicit ManifestFile(const std::filesystem::path &path);

  const manifest::Manifest &operator*() const {
    return *manifest::GetManifest(bytes.data());
  }
  const manifest::Manifest *operator->() const { return &**this; }
  /// Whether it is for another kind of processor than this one.
  bool isForeign() const { return foreign; }

private:
  bool foreign = false;
  std::vector<uint8_t> bytes;
};

/// A line for each input and output, such as "input  x: float32[batch, 3]".
std::vector<std::string> describeSignature(const manifest::Manifest &model);

/// The name of a library's default file of external weights.
inline std::string getWeightsFile(const manifest::Manifest &model) {
  const char *name = manifest::findMetadata(model, "weights_file");
  return name ? name : model.name()->str() + ".safetensors";
}

} // namespace dlc::loader

#endif // DLC_LOADER_MANIFESTFILE_H
