// Shows where the time of a run goes.

#ifndef DLC_TOOLS_DLC_REPORT_PROFILE_H
#define DLC_TOOLS_DLC_REPORT_PROFILE_H

#include "Roofline.h"
#include "dlc/Loader/Loader.h"
#include "llvm/Support/raw_ostream.h"

namespace dlc::tool {

/// What each launch takes and does in the mean run.
class Profile {
public:
  Profile(const manifest::Manifest &model,
          std::span<const dlc_launch_time> times, size_t runs, int threads);

  void printTable(llvm::raw_ostream &os) const;
  /// In Chrome's trace event format, with the launches end to end.
  void printTrace(llvm::raw_ostream &os) const;

  struct Launch {
    size_t number;
    std::string kernel;
    std::string nodes;
    double microseconds;
    double gigaflopsPerSecond;
    double gigabytesPerSecond;
    std::optional<double> shareOfRoofline;
  };

  /// The launches of one kind of kernel, such as `matmul`.
  struct Kind {
    std::string name;
    size_t launches = 0;
    double microseconds = 0;
  };

  // The slowest first.
  std::vector<Launch> sortLaunches() const;
  std::vector<Kind> sumByKind() const;

  /// In the order in which they run.
  std::vector<Launch> launches;
  double totalMicroseconds = 0;
  /// Only for the processor.
  std::optional<Roofline> roofline;
};

} // namespace dlc::tool

#endif // DLC_TOOLS_DLC_REPORT_PROFILE_H
