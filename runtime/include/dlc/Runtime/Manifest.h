// The manifest's accessors, and where a library keeps it.

#ifndef DLC_RUNTIME_MANIFEST_H
#define DLC_RUNTIME_MANIFEST_H

#include "dlc/Runtime/Manifest_generated.h"

namespace dlc::manifest {

/// Raise this with any change to the manifest or to API.h that an older loader
/// would misread.
inline constexpr uint32_t formatVersion = 1;

/// A file of weights has its own version, under this key of its metadata.
inline constexpr char weightsVersionKey[] = "dlc_weights_format";
inline constexpr char weightsVersion[] = "1";
/// And so has a checkpoint.
inline constexpr char checkpointVersionKey[] = "dlc_checkpoint_format";
inline constexpr char checkpointVersion[] = "1";

inline constexpr char sectionName[] = ".dlc.manifest";

/// Before the keys of the metadata that the model's own file has.
inline constexpr char modelKeyPrefix[] = "model.";

/// Null if there is no such entry.
inline const char *findMetadata(const Manifest &model, const char *key) {
  const Entry *entry =
      model.metadata() ? model.metadata()->LookupByKey(key) : nullptr;
  return entry ? entry->value()->c_str() : nullptr;
}

using Tensors = flatbuffers::Vector<flatbuffers::Offset<Tensor>>;

} // namespace dlc::manifest

#endif // DLC_RUNTIME_MANIFEST_H
