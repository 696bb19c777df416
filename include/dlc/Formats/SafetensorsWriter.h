// Writes the safetensors format. It allocates nothing, so that the runtime can
// use it as well as the compiler.

#ifndef DLC_FORMATS_SAFETENSORSWRITER_H
#define DLC_FORMATS_SAFETENSORSWRITER_H

#include "dlc/Runtime/ElementTypes.h"

#include <span>
#include <string_view>

namespace dlc {

/// A subclass has the tensors, and takes the bytes.
class SafetensorsWriter {
public:
  struct Entry {
    std::string_view key, value;
  };
  void writeFile(size_t tensorCount, std::span<const Entry> metadata);

protected:
  struct Tensor {
    std::string_view name;
    dlc_type type;
    std::span<const int64_t> shape;
  };
  ~SafetensorsWriter() = default;

  /// The result need only last until the next call.
  virtual Tensor describe(size_t index) = 0;
  virtual void writeElements(size_t index) = 0;
  virtual void write(std::string_view bytes) = 0;

private:
  template <typename Visit>
  void forEachInFileOrder(size_t count, Visit visit);
  void putHeader(size_t tensorCount, std::span<const Entry> metadata);
  void put(std::string_view text);
  void putString(std::string_view text);
  void putNumbers(std::span<const int64_t> numbers);

  /// The header goes through twice, the first time only to be measured.
  bool isMeasuring = false;
  uint64_t headerBytes = 0;
};

} // namespace dlc

#endif // DLC_FORMATS_SAFETENSORSWRITER_H
