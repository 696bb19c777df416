// The language's `print`, which is for debugging.

#include "Context.h"
#include "OS/System.h"

#include <inttypes.h>
#include <stdio.h>

#include <algorithm>
#include <bit>

static void put(const char *text) { dlc::runtime::os::writeToConsole(text); }

static void printElement(int64_t bits, DlcPrintFormat format) {
  char text[32] = "";
  if (format == DlcPrintFormat::Single || format == DlcPrintFormat::Double)
    snprintf(text, sizeof(text), "%.*g",
             format == DlcPrintFormat::Single ? 7 : 15,
             std::bit_cast<double>(bits));
  else if (format == DlcPrintFormat::Boolean)
    return put(bits ? "true" : "false");
  else if (format != DlcPrintFormat::Nothing)
    snprintf(text, sizeof(text),
             format == DlcPrintFormat::Signed ? "%" PRId64 : "%" PRIu64, bits);
  put(text);
}

/// A large tensor shows only the ends of each axis.
static void printTensor(DlcCall *call, const int64_t *data, int64_t rank,
                        const int64_t *axes, DlcPrintFormat format,
                        bool isLarge) {
  constexpr int64_t ends = 3;
  if (rank == 0)
    return printElement(dlc_rt_read(call, data), format);
  put("[");
  for (int64_t i = 0, size = axes[0]; i < size; ++i) {
    put(i == 0 ? "" : ", ");
    if (isLarge && i == ends && size > 2 * ends) {
      put("..., ");
      i = size - ends;
    }
    printTensor(call, data + i * axes[1], rank - 1, axes + 2, format, isLarge);
  }
  put("]");
}

void dlc_rt_print(DlcCall *call, int64_t text, const int64_t *data,
                  int64_t rank, const int64_t *layout, DlcPrintFormat format,
                  int64_t endsLine) {
  if (!call->proceeds())
    return;
  double elements = 1;
  for (int64_t axis = 0; axis < rank; ++axis)
    elements *= static_cast<double>(std::max<int64_t>(layout[1 + 2 * axis], 1));
  put(dlc_messages + text - 1);
  printTensor(call, data + layout[0], rank, layout + 1, format, elements > 100);
  put(endsLine ? "\n" : "");
}
