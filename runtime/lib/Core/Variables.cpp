// Reads and writes variables, which may be stored with their axes reordered.

#include "Context.h"
#include "dlc/Runtime/ElementTypes.h"

#include <string.h>

using namespace dlc;
using namespace dlc::runtime;

namespace {
/// Copies between a variable as it is stored and as users see it.
class Reorderer {
public:
  explicit Reorderer(size_t index)
      : tensor(describeFixed(*getManifest().variables()->Get(index))),
        order(*getManifest().places()->Get(index)->order()),
        width(getElementTypeInfo(tensor.type).bytes) {}

  /// Calls `copy` with the two offsets of each element, the stored one first.
  template <typename Copy>
  void forEachElement(Copy copy) {
    size_t stored = 0;
    auto walk = [&](auto &self, size_t level, size_t seen) -> void {
      int axis = static_cast<int>(order[level]);
      size_t stride = countTensorBytes(tensor.type, tensor.shape + axis + 1,
                                       tensor.rank - axis - 1);
      for (int64_t i = 0; i < tensor.shape[axis]; ++i, seen += stride) {
        if (level + 1 < order.size()) {
          self(self, level + 1, seen);
        } else {
          copy(stored, seen, width);
          stored += width;
        }
      }
    };
    walk(walk, 0, 0);
  }

private:
  dlc_input tensor;
  const flatbuffers::Vector<int64_t> &order;
  size_t width;
};
} // namespace

static bool reserveCopy(DlcCall &call, Buffer &copy, size_t bytes) {
  return copy.reserve(bytes) ||
         call.fail(DLC_OUT_OF_RESOURCES,
                   "out of memory for a copy of a parameter");
}

bool runtime::readVariable(DlcCall &call, size_t index, void *data) {
  const manifest::Place &place = *getManifest().places()->Get(index);
  size_t bytes = countBytes(*getManifest().variables()->Get(index));
  if (place.order()->size() == 0)
    return target::readState(call, place.offset(), data, bytes);
  Buffer copy;
  if (!reserveCopy(call, copy, bytes) ||
      !target::readState(call, place.offset(), copy.data(), bytes))
    return false;
  Reorderer(index).forEachElement(
      [&](size_t stored, size_t seen, size_t width) {
        memcpy(static_cast<char *>(data) + seen, copy.data() + stored, width);
      });
  return true;
}

bool runtime::writeVariable(DlcCall &call, size_t index, const void *data) {
  const manifest::Place &place = *getManifest().places()->Get(index);
  size_t bytes = countBytes(*getManifest().variables()->Get(index));
  if (place.order()->size() == 0 || !data)
    return target::writeState(call, place.offset(), data, bytes);
  Buffer copy;
  if (!reserveCopy(call, copy, bytes))
    return false;
  Reorderer(index).forEachElement([&](size_t stored, size_t seen,
                                      size_t width) {
    memcpy(copy.data() + stored, static_cast<const char *>(data) + seen, width);
  });
  return target::writeState(call, place.offset(), copy.data(), bytes);
}

bool runtime::initializeVariables(DlcCall &call) {
  for (size_t index = 0; index < getManifest().places()->size(); ++index) {
    int64_t offset = getManifest().places()->Get(index)->value_offset();
    if (!writeVariable(call, index,
                       offset < 0 ? nullptr : dlc_weights + offset))
      return false;
  }
  return true;
}

static bool checkAccess(DlcCall &call, int index, const void *data,
                        size_t bytes) {
  const manifest::Tensors &variables = *getManifest().variables();
  call.restart();
  if (static_cast<unsigned>(index) >= variables.size())
    return call.fail(DLC_INVALID_ARGUMENT, "there is no parameter %d", index);
  size_t needed = countBytes(*variables[index]);
  return (data && bytes == needed) ||
         call.fail(DLC_INVALID_ARGUMENT,
                   "parameter '%s' has %zu bytes, not %zu",
                   variables[index]->name()->c_str(), needed, data ? bytes : 0);
}

dlc_status dlc_model_read_parameter(dlc_context *context, int index, void *data,
                                    size_t bytes) {
  if (!context)
    return DLC_INVALID_ARGUMENT;
  if (checkAccess(*context, index, data, bytes))
    readVariable(*context, index, data);
  return context->status;
}

dlc_status dlc_model_write_parameter(dlc_context *context, int index,
                                     const void *data, size_t bytes) {
  if (!context)
    return DLC_INVALID_ARGUMENT;
  if (checkAccess(*context, index, data, bytes))
    writeVariable(*context, index, data);
  return context->status;
}
