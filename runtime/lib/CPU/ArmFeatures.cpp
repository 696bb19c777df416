// Asks the kernel which instructions an AArch64 processor has.

#include "OS/System.h"

#include <string.h>
#include <sys/auxv.h>

bool dlc::runtime::lacksCpuFeature(const char *name) {
  // Linux's HWCAP_ASIMDDP and HWCAP2_BF16.
  constexpr unsigned long dotprod = 1 << 20, bf16 = 1 << 14;
  if (strcmp(name, "dotprod") == 0)
    return !(getauxval(AT_HWCAP) & dotprod);
  return strcmp(name, "bf16") != 0 || !(getauxval(AT_HWCAP2) & bf16);
}
