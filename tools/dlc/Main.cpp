// The command line of `dlc`.

#include "Commands.h"
#include "Train.h"
#include "dlc/Frontend/ONNX/Import.h"
#include "dlc/Version.h"
#include "llvm/Support/FileSystem.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

#include <unistd.h>

#include <csignal>

using namespace llvm;
using namespace dlc;
using namespace dlc::tool;

namespace {

struct CommandLine {
  cl::OptionCategory category{"dlc"};
  cl::SubCommand &compile = cl::SubCommand::getTopLevel();
  cl::SubCommand run{"run", "Run a library once, on tensors from files"};
  cl::SubCommand bench{"bench", "Time a library"};
  cl::SubCommand info{"info", "Describe a library or a model"};
  cl::SubCommand train{"train", "Train a model on data from files"};
  cl::SubCommand predict{"predict",
                         "Write a trained model's predictions for a table"};
  cl::SubCommand generate{"generate",
                          "Continue a text, or chat, with a language model"};
  cl::SubCommand report{"report",
                        "Write a page on a model's kernels, times and memory"};
  cl::SubCommand verify{"verify",
                        "Compare a model's compiled code with the evaluator"};
  /// The commands that compile, and those that run.
  cl::SubCommandGroup compiling{&compile, &report, &verify};
  cl::SubCommandGroup running{&run, &bench, &report, &verify};
  TrainingFlags training;

  cl::opt<std::string> model{cl::Positional, cl::Required, cl::desc("MODEL"),
                             cl::cat(category), cl::sub(compiling)};
  cl::opt<std::string> output{
      "o",
      cl::value_desc("OUT"),
      cl::cat(category),
      cl::desc("The library to write, such as a .so, .a or .o file, with "
               "NAME.h beside it; or a report's page"),
      cl::sub(compile),
      cl::sub(report)};
  cl::opt<std::string> name{
      "name", cl::value_desc("NAME"), cl::cat(category),
      cl::desc("The prefix of the C symbols (default: from OUT)")};
  cl::list<std::string> dims{"dim",
                             cl::value_desc("batch=1"),
                             cl::desc("Fix the size of a named dimension; "
                                      "batch~8 only says what is typical"),
                             cl::cat(category),
                             cl::sub(compiling),
                             cl::sub(bench),
                             cl::sub(info)};
  cl::list<std::string> shapes{
      "shape",
      cl::value_desc("x=1x3x224x224"),
      cl::desc("Fix the shape of an input; ? is a dynamic size of its own"),
      cl::cat(category),
      cl::sub(compiling),
      cl::sub(info)};
  cl::list<std::string> overridden{
      "override",
      cl::value_desc("NAME"),
      cl::desc("Take an initializer of an ONNX model as an input"),
      cl::cat(category),
      cl::sub(compiling),
      cl::sub(info)};
  cl::opt<Device> target{
      "target", cl::desc("Where the model runs"), cl::cat(category),
      cl::values(clEnumValN(Device::CPU, "cpu", "The processor (default)"),
                 clEnumValN(Device::CUDA, "cuda", "An NVIDIA GPU")),
      cl::sub(compiling)};
  cl::opt<Platform> platform{"platform",
                             cl::desc("The system that the library is for"),
                             cl::cat(category), getPlatformValues()};
  cl::opt<bool> small{"small", cl::cat(category),
                      cl::desc("Keep the library about as small as its model, "
                               "at some cost in speed"),
                      cl::sub(compiling)};
  cl::opt<std::string> cpu{
      "cpu", cl::value_desc("CPU"), cl::cat(category),
      cl::desc("native, x86-64-v3, x86-64-v4, aarch64, or LLVM's name of a "
               "processor; several between commas (default: the platform's)"),
      cl::sub(compiling)};
  cl::opt<std::string> gpu{
      "gpu",
      cl::value_desc("GPU"),
      cl::init("sm_80"),
      cl::cat(category),
      cl::desc("The oldest GPU to run on: sm_80 (default), sm_90 and so on"),
      cl::sub(compiling)};
  cl::opt<graph::Precision> precision{
      "precision", cl::cat(category), graph::getPrecisionValues(),
      cl::desc("What the operands of products may be rounded to (default: what "
               "the model says)"),
      cl::sub(compiling)};
  cl::opt<graph::QuantizedType> quantize{"quantize", cl::cat(category),
                                         graph::getQuantizedTypeValues(),
                                         cl::desc("Quantise a float model")};
  cl::opt<std::string> samples{
      "calibrate", cl::value_desc("FILE.npz"), cl::cat(category),
      cl::desc(
          "Samples from which to take the ranges, and to measure the error")};
  cl::list<std::string> excluded{
      "keep-float", cl::value_desc("PATTERN"), cl::cat(category),
      cl::desc("Do not quantise the nodes with such names")};
  cl::list<std::string> states{
      "state", cl::value_desc("INPUT=OUTPUT"), cl::cat(category),
      cl::desc("An output that a sequence feeds back to an input")};
  cl::opt<bool> halfCache{
      "fp16-cache", cl::cat(category),
      cl::desc("Round the KV cache to fp16 (default: only for a folder's "
               "safetensors with --quantize)")};
  cl::opt<bool> externalWeights{
      "external-weights", cl::cat(category),
      cl::desc(
          "Write the parameters to NAME.safetensors, to be loaded by name")};
  cl::opt<uint64_t> seed{"seed",
                         cl::cat(category),
                         cl::desc("For the random first weights of a .dl file; "
                                  "in a run, for the model's random numbers"),
                         cl::sub(compiling),
                         cl::sub(run),
                         cl::sub(bench)};
  cl::opt<bool> listsInputs{"list-inputs", cl::Hidden, cl::cat(category),
                            cl::desc("Print the files that were read as JSON")};
  cl::opt<std::string> depfile{
      "depfile", cl::value_desc("FILE"), cl::cat(category),
      cl::desc("Write the files that were read, as a rule for Make")};
  cl::opt<bool> quiet{"quiet", cl::desc("Print only errors"),
                      cl::cat(category)};
  cl::opt<bool> timePasses{
      "time-passes", cl::cat(category),
      cl::desc("Print how long each phase and pass takes")};
  cl::opt<bool> isolateBuffers{
      "isolate-buffers", cl::cat(category),
      cl::desc(
          "Give each tensor an allocation of its own, for memory checkers")};
  cl::opt<Level> emit{
      "emit", cl::cat(category),
      cl::desc("Stop early, and write text to OUT or standard output"),
      cl::values(clEnumValN(Level::Graph, "graph", "The optimised graph"),
                 clEnumValN(Level::Kernels, "kernels", "The fused kernels"),
                 clEnumValN(Level::Program, "program", "The host program"),
                 clEnumValN(Level::LLVM, "llvm", "LLVM IR"),
                 clEnumValN(Level::Assembly, "asm", "Assembly"),
                 clEnumValN(Level::PTX, "ptx", "Assembly for a GPU"))};

  cl::opt<std::string> library{cl::Positional,    cl::Required, cl::desc("LIB"),
                               cl::cat(category), cl::sub(run), cl::sub(bench)};
  cl::list<std::string> inputs{cl::Positional,
                               cl::desc("[NAME=FILE.npy|NAME=FILE.pb]..."),
                               cl::cat(category), cl::sub(running)};
  cl::opt<std::string> function{
      "function", cl::value_desc("NAME"),
      cl::desc("Which of the library's functions (default: the first)"),
      cl::cat(category), cl::sub(running)};
  cl::opt<int> threads{"threads",
                       cl::desc("How many threads (default: one for each "
                                "usable core)"),
                       cl::cat(category), cl::sub(running)};
  cl::opt<int> device{"device", cl::desc("The number of the GPU (default: 0)"),
                      cl::cat(category), cl::sub(running)};
  cl::opt<std::string> weights{
      "weights",
      cl::value_desc("FILE.safetensors"),
      cl::desc("The weights of a .dl file; or a library's external ones "
               "(default: those beside it)"),
      cl::cat(category),
      cl::sub(compiling),
      cl::sub(run),
      cl::sub(bench)};
  cl::opt<std::string> outputFolder{
      "o", cl::value_desc("FOLDER"), cl::cat(category), cl::sub(run),
      cl::desc("Write each output to FOLDER/NAME.npy")};
  cl::opt<double> seconds{
      "seconds",         cl::init(1),
      cl::cat(category), cl::desc("How long to measure (default: 1)"),
      cl::sub(bench),    cl::sub(report)};
  cl::opt<bool> profile{"profile", cl::desc("Show each kernel launch's time"),
                        cl::cat(category), cl::sub(bench)};
  cl::opt<std::string> trace{"trace", cl::value_desc("FILE.json"),
                             cl::desc("Write the profile as a Chrome trace"),
                             cl::cat(category), cl::sub(bench)};

  cl::opt<double> tolerance{"tolerance", cl::cat(category), cl::sub(verify),
                            cl::desc("The largest relative error (default: "
                                     "1e-4, or 2e-2 with a lower precision)")};
  cl::opt<bool> printsSettings{"train-settings", cl::Hidden, cl::cat(category),
                               cl::sub(info),
                               cl::desc("Print the train block as JSON")};
  cl::opt<bool> printsMetadata{
      "onnx-metadata", cl::Hidden, cl::cat(category), cl::sub(info),
      cl::desc("Print what an ONNX file declares, as JSON")};
  cl::opt<std::string> subject{cl::Positional, cl::Required,
                               cl::desc("LIB|MODEL"), cl::cat(category),
                               cl::sub(info)};
};

} // namespace

/// So that the products of a few stay far from overflowing.
static constexpr int64_t maxTypicalSize = 1 << 20;

/// Parses each "name=?x2x3", with -1 for "?"; or else each "name~2". The name
/// may itself hold either sign.
static StringMap<SmallVector<int64_t>>
parseShapes(const cl::list<std::string> &option, bool takesHints = false) {
  StringMap<SmallVector<int64_t>> shapes;
  for (StringRef argument : option) {
    size_t sign = argument.find_last_of("=~");
    bool isHint =
        option.ArgStr == "dim" && argument.substr(sign).starts_with("~");
    if (isHint != takesHints)
      continue;
    auto [name, text] = argument.rsplit(isHint ? '~' : '=');
    SmallVector<StringRef> sizes;
    if (!text.empty() || sign == StringRef::npos)
      text.split(sizes, 'x');
    SmallVector<int64_t> shape;
    for (StringRef size : sizes)
      if (size == "?")
        shape.push_back(-1);
      else if (size.getAsInteger(10, shape.emplace_back()) || shape.back() < 0)
        refuse("--" + option.ArgStr + " '" + argument + "' must look like " +
               option.ValueStr);
    if (shapes.try_emplace(name, shape).first->second != shape)
      refuse("--" + option.ArgStr + " gives '" + name + "' two values");
  }
  return shapes;
}

static StringMap<int64_t> parseDims(const cl::list<std::string> &option,
                                    bool takesHints = false) {
  StringMap<int64_t> dims;
  for (const auto &[name, sizes] : parseShapes(option, takesHints)) {
    if (sizes.size() != 1 || sizes.front() < 0)
      refuse("--dim gives '" + name + "' a shape, and takes a single size");
    if (takesHints && (sizes.front() < 1 || sizes.front() > maxTypicalSize))
      refuse("--dim gives '" + name +
             "' a typical size that is not from 1 to " + Twine(maxTypicalSize));
    dims[name] = sizes.front();
  }
  return dims;
}

static mlir::LogicalResult dispatch(CommandLine &line) {
  RunOptions running = {line.library,
                        {line.inputs.begin(), line.inputs.end()},
                        {line.threads, line.device, line.weights.getValue()},
                        line.function};
  if (line.seed.getNumOccurrences())
    running.context.seed = line.seed;
  BenchOptions benching = {running, parseDims(line.dims), line.seconds,
                           line.profile, line.trace};
  if (line.run) {
    runLibrary(running, line.outputFolder);
    return mlir::success();
  }
  if (line.bench) {
    benchLibrary(benching, outs());
    return mlir::success();
  }

  CompileOptions options;
  options.model = line.info ? line.subject.getValue() : line.model.getValue();
  options.output = line.output;
  options.name = line.name;
  options.import.dims = parseDims(line.dims);
  options.typicalSizes = parseDims(line.dims, /*takesHints=*/true);
  options.import.shapes = parseShapes(line.shapes);
  options.import.overridden = line.overridden;
  options.target = {line.target, line.cpu, line.gpu, line.isolateBuffers};
  options.target.platform = line.platform;
  options.target.isSmall = line.small;
  if (!line.cpu.getNumOccurrences())
    options.target.cpu = getDefaultProcessor(line.platform);
  if (line.gpu.getNumOccurrences() && line.target != Device::CUDA)
    refuse("--gpu needs --target cuda");
  if (line.precision.getNumOccurrences())
    options.precision = line.precision;
  if (line.quantize.getNumOccurrences())
    options.quantization = {line.quantize,
                            {line.excluded.begin(), line.excluded.end()}};
  else if (!line.samples.empty() || !line.excluded.empty())
    refuse("--calibrate and --keep-float need --quantize");
  options.state = {{line.states.begin(), line.states.end()}, line.halfCache};
  if (!line.halfCache.getNumOccurrences())
    options.state.storesHalves =
        options.quantization && isModelFolder(options.model);
  options.import.keepsParameters = line.externalWeights;
  options.import.weights = line.weights;
  options.import.seed = running.context.seed;
  if (line.printsMetadata) {
    printONNXMetadata(options.model, outs());
    return mlir::success();
  }
  if (line.printsSettings)
    return printTrainingSettings(options.model);
  if (failed(line.training.applyTo(options)))
    return mlir::failure();
  if (line.emit.getNumOccurrences())
    options.emit = line.emit;
  options.import.allowsRandomWeights =
      !line.compile || options.training || options.emit ||
      StringRef(options.output).ends_with(".safetensors");
  options.verifiesEachPass = std::getenv("DLC_VERIFY_IR") != nullptr;
  // It prints as it is destroyed.
  mlir::DefaultTimingManager timing;
  timing.setEnabled(line.timePasses);
  mlir::TimingScope total(options.timer = timing.getRootTimer());
  if (!line.report && !line.verify)
    return line.info ? printInfo(options)
                     : compileModel(options, line.samples, line.depfile,
                                    line.quiet, line.listsInputs);

  // Here --dim gives the sizes of the run, and the library is the dynamic one.
  options.import.dims.clear();
  benching.context.weights.clear();
  if (line.report)
    return writeReport(options, benching);
  return verifyModel(options, benching,
                     line.tolerance.getNumOccurrences()
                         ? std::optional<double>(line.tolerance)
                         : std::nullopt);
}

/// For the commands that are written in Python.
[[noreturn]] static void handOver(char **argv) {
  SmallString<128> path(sys::fs::getMainExecutable(argv[0], nullptr));
  sys::path::remove_filename(path);
  sys::path::append(path, "dlc-python");
  execv(path.c_str(), argv);
  refuse("dlc " + Twine(argv[1]) +
         " needs the Python package; install it with pip, and use its dlc "
         "command");
}

/// For faults from which LLVM cannot return, such as a full disk in the linker.
[[noreturn]] static void leave(const char *cause) {
  fprintf(stderr, "dlc: error: %s\n", cause);
  Workspace::discardAll();
  _Exit(1);
}

/// LLVM would otherwise report a stream's error at exit, as its own.
static int finish(int status) {
  outs().flush();
  if (std::error_code error = outs().error()) {
    WithColor::error(errs(), "dlc")
        << "cannot write the output: " << error.message() << '\n';
    status = 1;
  }
  outs().clear_error();
  errs().clear_error();
  return status;
}

int main(int argc, char **argv) {
  InitLLVM init(argc, argv);
  // This is how a mapped file reports an error.
  std::signal(SIGBUS, [](int) {
    leave("the disk is full, or a file was cut short while it was read");
  });
  install_bad_alloc_error_handler(
      [](void *, const char *, bool) { leave("out of memory"); });
  install_fatal_error_handler(
      [](void *, const char *cause, bool) { leave(cause); });
  // A limit on the size of files then fails a write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  setBugReportMsg("dlc crashed. Please report this, with the model.\n");
  // LLVM's option of this name would time only its own passes.
  cl::getRegisteredOptions().at("time-passes")->removeArgument();
  CommandLine line;
  for (cl::SubCommand *command : cl::getRegisteredSubcommands())
    cl::HideUnrelatedOptions({&line.category, &line.training.category},
                             *command);
  cl::SetVersionPrinter([](raw_ostream &os) {
    os << "dlc " DLC_VERSION " (LLVM " LLVM_VERSION_STRING ")\n";
  });
  try {
    if (argc > 1 && is_contained({line.train.getName(), line.predict.getName(),
                                  line.generate.getName()},
                                 argv[1]))
      handOver(argv);
    cl::ParseCommandLineOptions(argc, argv,
                                "Compiles a neural network to a library\n");
    return finish(failed(dispatch(line)) ? 1 : 0);
  } catch (const Reported &) {
    return finish(1);
  } catch (const std::exception &error) {
    WithColor::error(errs(), "dlc") << error.what() << '\n';
    return finish(1);
  }
}
