// `dlc bench`.

#include "Commands.h"
#include "Profile.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Threading.h"

#include <chrono>
#include <random>

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

/// Floats are normally distributed. Integers are 1, which is nearly always a
/// valid index, divisor and mask.
static Tensor makeInput(const dlc_tensor_info &info,
                        const StringMap<int64_t> &dims, std::mt19937 &random) {
  SmallVector<int64_t> shape;
  for (int axis = 0; axis < info.rank; ++axis) {
    const char *name = info.dim_names[axis];
    shape.push_back(!name                 ? info.shape[axis]
                    : dims.contains(name) ? dims.at(name)
                                          : 1);
  }
  Tensor tensor(info.type, shape);
  tensor.bytes.resize(tensor.countBytes());
  const fltSemantics *semantics = getFloatSemantics(info.type);
  size_t size = getElementTypeInfo(info.type).bytes;
  std::normal_distribution<double> normal;
  for (size_t offset = 0; offset < tensor.bytes.size(); offset += size) {
    uint64_t bits = 1;
    if (semantics) {
      APFloat value(normal(random));
      bool inexact;
      value.convert(*semantics, APFloat::rmNearestTiesToEven, &inexact);
      bits = value.bitcastToAPInt().getZExtValue();
    }
    std::memcpy(&tensor.bytes[offset], &bits, size);
  }
  return tensor;
}

static std::vector<std::optional<Tensor>>
gatherInputs(std::span<const dlc_tensor_info> infos,
             const BenchOptions &options) {
  auto tensors = readInputs(infos, options.inputs);
  StringMap<int64_t> dims = options.dims;
  StringSet<> names;
  for (auto [info, tensor] : zip_equal(infos, tensors))
    for (auto [axis, name] : enumerate(ArrayRef(info.dim_names, info.rank))) {
      if (!name)
        continue;
      names.insert(name);
      if (!tensor || axis >= tensor->shape.size())
        continue;
      int64_t size = tensor->shape[axis];
      if (dims.try_emplace(name, size).first->second != size)
        refuse(formatv("dimension '{0}' is {1} in input '{2}', but also {3}",
                       name, size, info.name, dims[name]));
    }
  for (StringRef name : options.dims.keys())
    if (!names.contains(name))
      refuse("the library has no dynamic dimension '" + name + "'");

  std::mt19937 random(0);
  for (auto [info, tensor] : zip_equal(infos, tensors))
    if (!tensor)
      tensor = makeInput(info, dims, random);
  return tensors;
}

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

void dlc::tool::benchLibrary(const BenchOptions &options) {
  if (!std::isfinite(options.seconds) || options.seconds < 0)
    refuse("--seconds must be a number from 0 up");
  auto library = loader::Library::load(options.library);
  int function = options.findFunction(*library);
  auto tensors = gatherInputs(library->getInputs(function), options);
  std::vector<dlc_input> inputs;
  for (auto [info, tensor] : zip_equal(library->getInputs(function), tensors)) {
    inputs.push_back(tensor->asInput());
    outs() << info.name << ": " << getElementTypeInfo(tensor->type).name << '[';
    interleaveComma(tensor->shape, outs());
    outs() << "]\n";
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
  outs() << formatv("median {0}, min {1}, p90 {2} in {3} runs; first run {4}\n",
                    formatTime(times[times.size() / 2]),
                    formatTime(times.front()),
                    formatTime(times[times.size() * 9 / 10]), times.size(),
                    formatTime(first));
  if (!profiles)
    return;

  auto threads = static_cast<int>(
      hardware_concurrency(options.context.threads).compute_thread_count());
  Profile profile(library->getManifest(), context.stopProfile(), times.size(),
                  threads);
  if (options.profile)
    profile.printTable(outs());
  if (options.trace.empty())
    return;
  if (Error error = writeToOutput(options.trace, [&](raw_ostream &os) {
        profile.printTrace(os);
        return Error::success();
      }))
    refuse(toString(std::move(error)));
}
