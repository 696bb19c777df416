// Shows where the time of a run goes.

#include "Profile.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

static int getVectorBits(const manifest::Manifest &model) {
  auto has = [&](StringRef name) {
    auto lists = [&](const auto *code) {
      return any_of(*code->features(), [&](const auto *feature) {
        return feature->c_str() == name;
      });
    };
    return lists(&model) || any_of(*model.faster(), lists);
  };
  return has("avx512f") && __builtin_cpu_supports("avx512f") ? 512
         : has("fma") && __builtin_cpu_supports("fma")       ? 256
                                                             : 128;
}

Profile::Profile(const manifest::Manifest &model,
                 std::span<const dlc_launch_time> times, size_t runs,
                 int threads) {
  if (!model.gpu())
    roofline = Roofline::measure(threads, getVectorBits(model));
  for (auto [id, time] : enumerate(times)) {
    // A kernel for other sizes, or in a branch that was not taken.
    if (time.calls == 0)
      continue;
    double nanoseconds = std::max(static_cast<double>(time.nanoseconds), 1.0);
    SmallVector<std::string> nodes;
    for (const auto *node : *model.launches()->Get(id)->nodes())
      nodes.push_back(node->str());
    launches.push_back(
        {id, time.kernel, join(nodes, ", "),
         nanoseconds / 1e3 / static_cast<double>(runs),
         time.flops / nanoseconds, time.bytes / nanoseconds,
         roofline ? std::optional(roofline->getSeconds(
                                      time.flops, time.bytes,
                                      model.launches()->Get(id)->group()) *
                                  1e9 / nanoseconds)
                  : std::nullopt});
    totalMicroseconds += launches.back().microseconds;
  }
}

std::vector<Profile::Launch> Profile::sortLaunches() const {
  std::vector<Launch> sorted = launches;
  std::ranges::sort(sorted, std::greater(), &Launch::microseconds);
  return sorted;
}

std::vector<Profile::Kind> Profile::sumByKind() const {
  MapVector<StringRef, Kind> kinds;
  for (const Launch &launch : launches) {
    StringRef name = StringRef(launch.kernel).rtrim("0123456789_");
    Kind &kind = kinds.try_emplace(name, Kind{name.str()}).first->second;
    ++kind.launches;
    kind.microseconds += launch.microseconds;
  }
  auto sorted = to_vector(make_second_range(kinds));
  std::ranges::sort(sorted, std::greater(), &Kind::microseconds);
  return {sorted.begin(), sorted.end()};
}

void Profile::printTable(raw_ostream &os) const {
  size_t width = StringRef("kernel").size();
  for (const Launch &launch : launches)
    width = std::max(width, launch.kernel.size());
  if (roofline)
    os << formatv("\nroofline: {0:f1} GFLOP/s, {1:f1} GB/s from main memory; "
                  "{2:f1} GOP/s in bf16, {3:f1} in int8\n",
                  roofline->flopsPerSecond / 1e9,
                  roofline->bytesPerSecond / 1e9, roofline->bf16PerSecond / 1e9,
                  roofline->int8PerSecond / 1e9);
  os << "\n count   time (us)   share  kind\n";
  for (const Kind &kind : sumByKind())
    os << formatv("{0,6} {1,11:f2} {2,7:p1}  {3}\n", kind.launches,
                  kind.microseconds, kind.microseconds / totalMicroseconds,
                  kind.name);
  os << "\nlaunch   time (us)   share  GFLOP/s    GB/s  "
     << (roofline ? "roofline  " : "") << left_justify("kernel", width)
     << "  nodes\n";
  for (const Launch &launch : sortLaunches()) {
    os << formatv("{0,6} {1,11:f2} {2,7:p1} {3,8:f1} {4,7:f1}  ", launch.number,
                  launch.microseconds, launch.microseconds / totalMicroseconds,
                  launch.gigaflopsPerSecond, launch.gigabytesPerSecond);
    if (launch.shareOfRoofline)
      os << formatv("{0,8:p0}  ", *launch.shareOfRoofline);
    os << left_justify(launch.kernel, width) << "  " << launch.nodes << '\n';
  }
}

void Profile::printTrace(raw_ostream &os) const {
  json::Array events;
  double start = 0;
  for (const Launch &launch : launches) {
    events.push_back(json::Object{
        {"name", launch.kernel},
        {"ph", "X"},
        {"pid", 0},
        {"tid", 0},
        {"ts", start},
        {"dur", launch.microseconds},
        {"args", json::Object{{"nodes", json::isUTF8(launch.nodes)
                                            ? launch.nodes
                                            : json::fixUTF8(launch.nodes)},
                              {"GFLOP/s", launch.gigaflopsPerSecond},
                              {"GB/s", launch.gigabytesPerSecond},
                              {"share of roofline", launch.shareOfRoofline}}}});
    start += launch.microseconds;
  }
  os << json::Value(json::Object{{"traceEvents", std::move(events)}}) << '\n';
}
