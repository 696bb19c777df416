// `--calibrate`: the ranges for quantising a model, and the error that it
// causes.

#include "Commands.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

namespace {
/// The inputs of each call, which are rows of the arrays in a file.
class Samples {
public:
  Samples(const std::string &path, ArrayRef<dlc_tensor_info> inputs);

  std::vector<std::vector<dlc_input>> calls;

private:
  std::vector<Tensor> arrays;
};

/// The model in one of its forms, compiled for this machine.
struct Trial {
  Trial(CompileOptions options,
        function_ref<void(graph::QuantizePassOptions &)> change);
  /// The elements of each output.
  std::vector<std::vector<double>> run(ArrayRef<dlc_input> inputs);

  std::shared_ptr<const loader::Library> library;
  std::optional<loader::Context> context;
};

/// A relative L2 error, over all calls.
struct Distance {
  void add(ArrayRef<double> actual, ArrayRef<double> expected) {
    if (actual.size() != expected.size())
      error = HUGE_VAL;
    for (auto [x, y] : zip(actual, expected)) {
      error += x == y ? 0 : (x - y) * (x - y);
      norm += std::isfinite(y) ? y * y : 0;
    }
  }
  double get() const {
    return error == 0          ? 0
           : std::isnan(error) ? HUGE_VAL
                               : std::sqrt(error / norm);
  }

  double error = 0, norm = 0;
};
} // namespace

/// How an array of samples is cut into inputs: their shape, and their number.
static std::pair<dlc_input, int64_t> cutIntoCalls(const Tensor &array,
                                                  const dlc_tensor_info &info) {
  dlc_input input = array.asInput();
  if (input.rank == info.rank + 1) {
    copy(drop_begin(array.shape), input.shape);
    --input.rank;
    return {input, array.shape.front()};
  }
  if (input.rank != info.rank || info.rank == 0)
    refuse(formatv("it has {0} axes, and must have a row for each sample of an "
                   "input with {1}",
                   input.rank, info.rank));
  input.shape[0] = std::max<int64_t>(info.shape[0], 1);
  return {input, array.shape.front() / input.shape[0]};
}

Samples::Samples(const std::string &path, ArrayRef<dlc_tensor_info> inputs) {
  StringMap<std::string> files = readNpz(path);
  auto names = to_vector(files.keys());
  llvm::sort(names);
  for (const dlc_tensor_info &info : inputs) {
    if (!files.contains(info.name))
      refuse(formatv(
          "{0}: there is no array for the input '{1}'; the file has: {2}", path,
          info.name, join(names, ", ")));
    try {
      const Tensor &array = arrays.emplace_back(
          parseNpy(std::exchange(files[info.name], {}), info.type));
      auto [input, count] = cutIntoCalls(array, info);
      if (count == 0)
        refuse("it has too few rows for one call");
      if (arrays.size() > 1 && count != std::ssize(calls))
        refuse(formatv("it has {0} samples, and '{1}' has {2}", count,
                       inputs.front().name, calls.size()));
      calls.resize(count);
      size_t bytes =
          Tensor(array.type, ArrayRef(input.shape, input.rank)).countBytes();
      dlc_output whole{.data = const_cast<char *>(array.bytes.data()),
                       .type = array.type};
      if (getFloatSemantics(array.type))
        for (int64_t i : seq(product_of(array.shape)))
          if (std::isnan(getElement(whole, i)))
            refuse("it holds NaN");
      for (auto [number, call] : enumerate(calls)) {
        input.data = array.bytes.data() + number * bytes;
        call.push_back(input);
      }
    } catch (const std::runtime_error &error) {
      refuse(formatv("{0}: array '{1}': {2}", path, info.name, error.what()));
    }
  }
  if (calls.empty())
    refuse("the model has no inputs to calibrate with");
}

Trial::Trial(CompileOptions options,
             function_ref<void(graph::QuantizePassOptions &)> change) {
  Workspace workspace;
  orRefuse(workspace.openTemporary());
  options.output = workspace.add("trial.so");
  options.name.clear();
  options.emit.reset();
  options.target = {};
  options.onPhase = [report = options.onPhase](StringRef) {
    report("calibrating");
  };
  change(*options.quantization);
  MLIRContext compiling;
  if (failed(compile(options, compiling)))
    throw Reported();
  library = loader::Library::load(options.output);
  context.emplace(library, loader::Options{.seed = 0});
}

std::vector<std::vector<double>> Trial::run(ArrayRef<dlc_input> inputs) {
  std::vector<std::vector<double>> outputs;
  for (const dlc_output &output : context->run(inputs)) {
    std::vector<double> &elements = outputs.emplace_back();
    for (int64_t i : seq(product_of(ArrayRef(output.shape, output.rank))))
      elements.push_back(getElement(output, i));
  }
  return outputs;
}

/// Quantises each layer on its own, and lists those that move the outputs most.
static void reportLayers(const CompileOptions &options, const Samples &samples,
                         raw_ostream &os) {
  // Each layer costs a call for each of these samples.
  constexpr size_t maxCalls = 2, shown = 5;
  Trial probe(options, [](auto &pass) { pass.probes = true; });
  int last = static_cast<int>(probe.library->getOutputs().size()) - 1;
  const auto *labels = probe.library->getManifest()
                           .functions()
                           ->Get(0)
                           ->outputs()
                           ->Get(last)
                           ->labels();
  if (!labels)
    return;
  std::vector<std::pair<double, std::string>> layers;
  std::vector<std::vector<Distance>> distances(labels->size(),
                                               std::vector<Distance>(last));
  for (std::vector<dlc_input> inputs :
       ArrayRef(samples.calls).take_front(maxCalls)) {
    int64_t chosen = -1;
    inputs.push_back({&chosen, DLC_INT64});
    auto exact = probe.run(inputs);
    for (std::vector<Distance> &own : distances) {
      ++chosen;
      for (auto [distance, actual, expected] :
           zip(own, probe.run(inputs), exact))
        distance.add(actual, expected);
    }
  }
  for (auto [number, own] : enumerate(distances)) {
    double worst = 0;
    for (Distance each : own)
      worst = std::max(worst, each.get());
    layers.emplace_back(worst, labels->Get(number)->str());
  }
  llvm::sort(layers, std::greater());
  os << "the layers that cause most of it, each quantised alone:\n";
  for (const auto &[error, name] : ArrayRef(layers).take_front(shown))
    os << formatv("  {0:e1}  {1}\n", error, name);
}

void dlc::tool::calibrate(CompileOptions &options, const std::string &path,
                          raw_ostream *report) {
  Trial exact(options, [](auto &pass) { pass.measures = true; });
  std::span inputs = exact.library->getInputs();
  Samples samples(path, {inputs.data(), inputs.size()});
  SmallVector<double> &ranges = options.quantization->ranges;
  for (auto [number, call] : enumerate(samples.calls)) {
    try {
      std::vector<double> ends = exact.run(call).back();
      ranges.resize(ends.size());
      for (auto [i, range, end] : enumerate(ranges, ends)) {
        if (std::isnan(end) || end == (i % 2 ? HUGE_VAL : -HUGE_VAL))
          refuse("it makes a layer's input infinite or NaN");
        range = i % 2 ? std::max(range, end) : std::min(range, end);
      }
    } catch (const std::runtime_error &error) {
      refuse(formatv("{0}: sample {1}: {2}", path, number, error.what()));
    }
  }
  if (!report)
    return;

  Trial quantized(options, [](auto &) {});
  std::span outputs = quantized.library->getOutputs();
  std::vector<Distance> distances(outputs.size());
  for (ArrayRef<dlc_input> call : samples.calls)
    for (auto [distance, actual, expected] :
         zip(distances, quantized.run(call), exact.run(call)))
      distance.add(actual, expected);
  for (auto [output, distance] : zip(outputs, distances))
    *report << formatv(
        "{0}: relative error {1:e1} against the float model, on {2} samples\n",
        output.name, distance.get(), samples.calls.size());
  reportLayers(options, samples, *report);
}
