// Measures the two limits on a kernel's speed on this machine.

#ifndef DLC_TOOLS_DLC_REPORT_ROOFLINE_H
#define DLC_TOOLS_DLC_REPORT_ROOFLINE_H

#include <algorithm>

namespace dlc::tool {

struct Roofline {
  /// With all threads at once, and with vectors of `vectorBits` bits.
  static Roofline measure(int threads, int vectorBits);

  /// The least time that this much work could take from main memory, with
  /// `group` products to each lane of an instruction.
  double getSeconds(double flops, double bytes, int group) const {
    return std::max(flops / (group == 4   ? int8PerSecond
                             : group == 2 ? bf16PerSecond
                                          : flopsPerSecond),
                    bytes / bytesPerSecond);
  }

  double flopsPerSecond;
  double bytesPerSecond;
  /// With the best instructions that the processor has for them.
  double int8PerSecond, bf16PerSecond;
};

} // namespace dlc::tool

#endif // DLC_TOOLS_DLC_REPORT_ROOFLINE_H
