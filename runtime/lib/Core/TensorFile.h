// Finds some of the manifest's tensors in a safetensors file.

#ifndef DLC_RUNTIME_CORE_TENSORFILE_H
#define DLC_RUNTIME_CORE_TENSORFILE_H

#include "Context.h"
#include "OS/System.h"

namespace dlc::runtime {

class TensorFile {
public:
  TensorFile(DlcCall &call, const char *path) : call(call), path(path) {}
  TensorFile(const TensorFile &) = delete;
  ~TensorFile();

  /// `wanted` is sorted by name. Fails the call if the file has one of them in
  /// another shape, or contradicts a weight that is compiled in.
  bool open(const manifest::Tensors &wanted);
  /// Fails the call unless the file has this one of them, or one that the
  /// exporter tied it to.
  bool require(size_t index);

  /// One for each that is wanted, with null data if it is missing.
  Array<dlc_input> tensors;

private:
  dlc_input *find(const char *name) const;
  bool take(const char *name, const dlc_input &contents, size_t bytes);

  DlcCall &call;
  const char *path;
  const manifest::Tensors *wanted = nullptr;
  os::MappedFile file;
};

} // namespace dlc::runtime

#endif // DLC_RUNTIME_CORE_TENSORFILE_H
