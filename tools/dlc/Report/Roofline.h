// Measures the two limits on a kernel's speed on this machine.

#ifndef DLC_TOOLS_DLC_REPORT_ROOFLINE_H
#define DLC_TOOLS_DLC_REPORT_ROOFLINE_H

#include <algorithm>

namespace dlc::tool {

struct Roofline {
  /// With all threads at once, and with vectors of `vectorBits` bits.
  static Roofline measure(int threads, int vectorBits);

  /// The least time that this much work could take from main memory.
  double getSeconds(double flops, double bytes) const {
    return std::max(flops / flopsPerSecond, bytes / bytesPerSecond);
  }

  double flopsPerSecond;
  double bytesPerSecond;
};

} // namespace dlc::tool

#endif // DLC_TOOLS_DLC_REPORT_ROOFLINE_H
