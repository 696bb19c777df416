// Asks the kernel which instructions an AArch64 processor has.

#include "OS/System.h"

#include <string.h>
#include <sys/auxv.h>

bool dlc::runtime::os::lacksCpuFeature(const char *name) {
  // Linux's HWCAP_ASIMDDP, HWCAP2_I8MM and HWCAP2_BF16.
  unsigned long first = strcmp(name, "dotprod") == 0 ? 1 << 20 : 0,
                second = strcmp(name, "i8mm") == 0   ? 1 << 13
                         : strcmp(name, "bf16") == 0 ? 1 << 14
                                                     : 0;
  return !(getauxval(AT_HWCAP) & first) && !(getauxval(AT_HWCAP2) & second);
}
