// `dlc bench`.

#include "Commands.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Threading.h"

#include <chrono>

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

/// Calls `run` for `seconds`, and at least once. Returns the sorted times.
static std::vector<double> measure(double seconds, function_ref<void()> run) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t maxRuns = 10'000'000;
  std::vector<double> times;
  double total = 0;
  do {
    Clock::time_point start = Clock::now();
    run();
    total += times.emplace_back(
        std::chrono::duration<double>(Clock::now() - start).count());
  } while (total < seconds && times.size() < maxRuns);
  sort(times);
  return times;
}

static std::string formatTime(double seconds) {
  return seconds < 1e-3 ? formatv("{0:f2} us", seconds * 1e6).str()
                        : formatv("{0:f3} ms", seconds * 1e3).str();
}

std::optional<Profile> dlc::tool::benchLibrary(const BenchOptions &options,
                                               raw_ostream &os) {
  if (!std::isfinite(options.seconds) || options.seconds < 0)
    refuse("--seconds must be a number from 0 up");
  auto library = loader::Library::load(options.library);
  int function = options.findFunction(*library);
  auto tensors = gatherInputs(library->getInputs(function), options);
  std::vector<dlc_input> inputs;
  for (auto [info, tensor] : zip_equal(library->getInputs(function), tensors)) {
    inputs.push_back(tensor.asInput());
    os << info.name << ": " << getElementTypeInfo(tensor.type).name << '[';
    interleaveComma(tensor.shape, os);
    os << "]\n";
  }

  loader::Context context(library, options.context);
  context.selectFunction(function);
  std::vector<dlc_output> outputs(library->getOutputs(function).size());
  auto run = [&] { context.run(inputs, outputs); };
  double first = measure(0, run).front();
  measure(options.seconds / 5, run);
  bool profiles = options.profile || !options.trace.empty();
  if (profiles)
    context.startProfile();
  std::vector<double> times = measure(options.seconds, run);
  os << formatv("median {0}, min {1}, p90 {2} in {3} runs; first run {4}\n",
                formatTime(times[times.size() / 2]), formatTime(times.front()),
                formatTime(times[times.size() * 9 / 10]), times.size(),
                formatTime(first));
  if (!profiles)
    return std::nullopt;

  auto threads = static_cast<int>(
      hardware_concurrency(options.context.threads).compute_thread_count());
  Profile profile(library->getManifest(), context.stopProfile(), times.size(),
                  threads);
  if (options.profile)
    profile.printTable(os);
  if (!options.trace.empty())
    orRefuse(writeOutputFile(
        options.trace, [&](raw_ostream &file) { profile.printTrace(file); }));
  return profile;
}
