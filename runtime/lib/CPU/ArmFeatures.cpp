// Code for AArch64 uses only what every such processor has.

#include "OS/System.h"

bool dlc::runtime::lacksCpuFeature(const char *) { return false; }
