// Reads the safetensors format: the length of a header, the header as JSON, and
// then the tensors' bytes.

#ifndef DLC_FORMATS_SAFETENSORSREADER_H
#define DLC_FORMATS_SAFETENSORSREADER_H

#include "dlc/Runtime/API.h"

namespace dlc {

class SafetensorsReader {
public:
  struct Tensor {
    /// Valid until the next tensor is read.
    const char *name;
    /// Its type is 0 if the C API lacks it.
    dlc_input contents;
    size_t bytes;
  };

  /// The caller brings the memory for strings, so that it chooses the
  /// allocator.
  static size_t getScratchBytes(const char *file, size_t size);
  SafetensorsReader(const char *file, size_t size, char *scratch);

  /// If set, `next` calls it for each entry of the metadata that it passes.
  struct {
    void (*visit)(void *user, const char *key, const char *value);
    void *user;
  } onMetadata = {};

  /// False at the end, and on a fault.
  bool next(Tensor &tensor);

  /// Null unless something is wrong with the file.
  const char *getFault() const { return fault; }

private:
  bool refuse(const char *cause = "its header is not valid");
  void skipSpace();
  bool take(char token);
  bool expect(char token) { return take(token) || refuse(); }
  bool readString(char *text);
  bool readEscape(char *&text);
  bool readNumbers(int64_t *numbers, int capacity, int32_t &count);
  template <typename ReadValue>
  bool readObject(ReadValue readValue);
  bool readMetadata();
  bool readTensor(Tensor &tensor);

  const char *cursor = nullptr;
  const char *headerEnd = nullptr;
  size_t dataBytes = 0;
  /// The sum of end² - begin². If the tensors follow each other, as they must,
  /// all but the last end cancel.
  uint64_t covered = 0;
  bool isFirst = true;
  char *name, *key, *value;
  const char *fault = nullptr;
};

} // namespace dlc

#endif // DLC_FORMATS_SAFETENSORSREADER_H
