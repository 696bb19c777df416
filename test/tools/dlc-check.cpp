// Compiles each function of a graph file, runs it on seeded inputs, and
// compares its results with the evaluator's for the graph as it was written.
//
// On a function:   test.sizes = [{n = 0}, {n = 37}]   one run for each
// On an argument:  test.constant                      compile it in as a weight
//                  test.range = array<i64: 0, 9>      instead of -2 to 2
//                  test.special                       with infinities and NaN

#include "Gradients.h"
#include "Random.h"
#include "RandomGraph.h"
#include "RandomSchedules.h"
#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "dlc/Dialect/Graph/IR/GraphBuilder.h"
#include "dlc/Driver/Compiler.h"
#include "dlc/Driver/Pipeline.h"
#include "dlc/Loader/Loader.h"
#include "dlc/Target/CPU/Processor.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Memory.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/xxhash.h"

#include <sys/mman.h>

using namespace dlc;
using graph::Tensor;
using mlir::func::FuncOp;
namespace cl = llvm::cl;

/// Apart from LLVM's option objects, which the linker resets each time it runs.
static struct {
  std::string inputPath;
  std::vector<std::string> cpus;
  std::string gpu;
  std::optional<graph::Precision> precision;
  bool hasExternalWeights;
  bool takesGradients;
  std::string passes;
  unsigned schedules;
  unsigned graphs;
  unsigned firstSeed;
  double tolerance;
} settings;

static void parseCommandLine(int argc, char **argv) {
  static cl::opt<std::string> inputPath(cl::Positional,
                                        cl::desc("<graph file>"));
  static cl::list<std::string> cpus(
      "cpu", cl::CommaSeparated,
      cl::desc("Processors; by default AVX-512, where it runs, and AVX2"));
  static cl::opt<std::string> gpu(
      "gpu", cl::desc("A GPU, in place of the processors"));
  static cl::opt<graph::Precision> precision("precision",
                                             graph::getPrecisionValues());
  static cl::opt<bool> external("external-weights",
                                cl::desc("Make the weights parameters"));
  static cl::opt<bool> gradients(
      "gradients",
      cl::desc("Check each function's gradients, also by finite differences"));
  static cl::opt<std::string> passes(
      "passes", cl::desc("A pipeline to use up to the schedules"));
  static cl::opt<unsigned> schedules(
      "random-schedules", cl::desc("Also try this many other schedules"));
  static cl::opt<unsigned> graphs(
      "random-graphs", cl::desc("Also check this many made-up graphs"));
  static cl::opt<unsigned> seed("seed", cl::desc("Of the first made-up graph"));
  static cl::opt<double> tolerance(
      "tolerance", cl::init(2e-5),
      cl::desc("As a share of the largest result"));
  cl::ParseCommandLineOptions(argc, argv);
  settings = {inputPath, cpus,      gpu,    std::nullopt, external, gradients,
              passes,    schedules, graphs, seed,         tolerance};
  if (precision.getNumOccurrences())
    settings.precision = precision;
}

namespace {
/// Memory that ends at a page that may not be touched.
class GuardedBuffer {
public:
  explicit GuardedBuffer(size_t bytes) {
    using llvm::sys::Memory;
    size_t page = llvm::sys::Process::getPageSizeEstimate();
    size_t usable = llvm::alignTo(bytes, page);
    std::error_code error;
    block = llvm::sys::OwningMemoryBlock(Memory::allocateMappedMemory(
        usable + page, nullptr, Memory::MF_READ | Memory::MF_WRITE, error));
    char *end = static_cast<char *>(block.base()) + usable;
    mprotect(end, page, PROT_NONE);
    data = {end - bytes, bytes};
    // As a float this is NaN, so an element that is never written shows.
    llvm::fill(data, '\xff');
  }

  llvm::MutableArrayRef<char> data;

private:
  llvm::sys::OwningMemoryBlock block;
};

struct Run {
  Attribute sizes;
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
};
} // namespace

static Tensor makeInput(FuncOp function, mlir::BlockArgument argument,
                        const llvm::StringMap<int64_t> &sizes) {
  unsigned position = argument.getArgNumber();
  test::Random random(position);
  Tensor tensor(
      graph::getElementType(argument),
      llvm::map_to_vector(graph::getShape(argument), [&](const Dim &size) {
        return substituteSymbols(size, sizes).asConstant().value();
      }));
  auto range = function.getArgAttrOfType<mlir::DenseI64ArrayAttr>(position,
                                                                  "test.range");
  int64_t low = range ? range[0] : -2;
  int64_t high = range ? range[1] : 2;
  bool isSpecial = function.getArgAttr(position, "test.special") != nullptr;
  for (int64_t i : llvm::seq(tensor.getNumElements())) {
    double value =
        tensor.getElementType().isFloat()
            ? random.real(static_cast<double>(low), static_cast<double>(high))
            : static_cast<double>(random.between(low, high));
    if (isSpecial && random.oneIn(16))
      value = random.pick<double>({HUGE_VAL, -HUGE_VAL, NAN, 0.0});
    tensor.setFromDouble(i, value);
  }
  return tensor;
}

/// A module of its own for a function, with its weights as constants.
static mlir::OwningOpRef<mlir::ModuleOp> isolate(FuncOp original) {
  mlir::OwningOpRef module = mlir::ModuleOp::create(original.getLoc());
  FuncOp function = original.clone();
  function.setName("main");
  module->push_back(function);
  graph::GraphBuilder builder(function.getLoc(), function.getBody());
  llvm::BitVector constants;
  for (mlir::BlockArgument argument : function.getArguments()) {
    constants.push_back(function.getArgAttr(argument.getArgNumber(),
                                            "test.constant") != nullptr);
    if (!constants.back())
      continue;
    graph::TensorType type = graph::getTensorType(argument);
    Attribute value = graph::getConstantAttr(
        type.getElementType(), makeInput(function, argument, {}).takeBlob());
    argument.replaceAllUsesWith(
        settings.hasExternalWeights
            ? Value(graph::ParameterOp::create(
                  builder, type, std::to_string(argument.getArgNumber()),
                  value))
            : graph::ConstantOp::create(builder, type, value));
  }
  (void)function.eraseArguments(constants);
  return module;
}

static FailureOr<std::vector<Run>> evaluateRuns(FuncOp function) {
  mlir::Builder builder(function);
  auto allSizes = function->getAttrOfType<mlir::ArrayAttr>("test.sizes");
  std::vector<Run> runs;
  for (Attribute sizes :
       allSizes ? allSizes
                : builder.getArrayAttr({builder.getDictionaryAttr({})})) {
    llvm::StringMap<int64_t> values;
    for (mlir::NamedAttribute size : cast<mlir::DictionaryAttr>(sizes))
      values[size.getName()] =
          cast<mlir::IntegerAttr>(size.getValue()).getInt();
    std::vector<Tensor> arguments;
    Run &run = runs.emplace_back(Run{sizes});
    for (mlir::BlockArgument argument : function.getArguments()) {
      arguments.push_back(makeInput(function, argument, values));
      if (!function.getArgAttr(argument.getArgNumber(), "test.constant"))
        run.inputs.push_back(arguments.back().clone());
    }
    auto expected = graph::evaluate(function, arguments);
    if (failed(expected) ||
        (settings.takesGradients &&
         failed(test::compareWithDifferences(function, arguments, *expected))))
      return failure();
    run.expected = std::move(*expected);
  }
  return runs;
}

/// Says what is wrong, or nothing.
static std::string compare(const Tensor &expected, ArrayRef<char> bytes) {
  if (!expected.getElementType().isFloat())
    return bytes == expected.getBytes() ? "" : "integers differ";
  Tensor actual(expected.getElementType(), expected.getShape());
  llvm::copy(bytes, actual.getMutableBytes().begin());
  double largest = 1e-3;
  for (int64_t i : llvm::seq(expected.getNumElements()))
    if (std::isfinite(expected.getAsDouble(i)))
      largest = std::max(largest, std::abs(expected.getAsDouble(i)));
  for (int64_t i : llvm::seq(expected.getNumElements())) {
    double want = expected.getAsDouble(i);
    double got = actual.getAsDouble(i);
    if (got != want && !(std::isnan(got) && std::isnan(want)) &&
        !(std::abs(got - want) <= settings.tolerance * largest))
      return llvm::formatv("element {0} is {1:e}, not {2:e}", i, got, want);
  }
  return "";
}

static std::string checkRun(const loader::Library &library,
                            loader::Context &context, const Run &run) {
  std::vector<GuardedBuffer> buffers;
  std::vector<dlc_input> inputs;
  for (auto [tensor, info] : llvm::zip_equal(run.inputs, library.getInputs())) {
    auto data = buffers.emplace_back(tensor.getBytes().size()).data;
    llvm::copy(tensor.getBytes(), data.begin());
    llvm::copy(tensor.getShape(),
               inputs.emplace_back(dlc_input{data.data(), info.type, info.rank})
                   .shape);
  }
  std::vector<dlc_output> outputs;
  for (const Tensor &tensor : run.expected) {
    auto data = buffers.emplace_back(tensor.getBytes().size()).data;
    outputs.push_back({data.data(), data.size()});
  }
  try {
    context.run(inputs, outputs);
  } catch (const loader::Error &error) {
    return error.what();
  }

  for (auto [number, expected, output] :
       llvm::enumerate(run.expected, outputs)) {
    std::string fault =
        expected.getShape() == ArrayRef(output.shape, output.rank)
            ? compare(expected,
                      {static_cast<char *>(output.data), output.bytes})
            : "the shape differs";
    if (!fault.empty())
      return llvm::formatv("result {0}: {1}", number, fault);
  }
  return "";
}

static LogicalResult checkLibrary(FuncOp function, ArrayRef<Run> runs,
                                  const CompileOptions &options,
                                  unsigned seed) {
  mlir::OwningOpRef<mlir::ModuleOp> module = isolate(function);
  mlir::PassManager passes(function.getContext());
  if (!settings.passes.empty()) {
    if (failed(mlir::parsePassPipeline(settings.passes, passes)))
      return failure();
  } else {
    if (settings.precision)
      passes.addNestedPass<FuncOp>(
          graph::createSetPrecisionPass({*settings.precision}));
    addGraphPasses(passes);
    addKernelPasses(passes, options.target);
  }
  if (seed)
    test::randomizeSchedules(passes,
                             llvm::xxh3_64bits(function.getName()) + seed);
  if (failed(passes.run(*module)) || failed(compile(*module, options)))
    return failure();

  auto library = loader::Library::load(options.output);
  std::optional<loader::Context> context;
  for (const Run &run : runs) {
    // Memory that a larger run left on a GPU would hide an overrun.
    if (!context || !settings.gpu.empty())
      context.emplace(library, loader::Options{.threads = 3});
    if (std::string fault = checkRun(*library, *context, run); !fault.empty())
      return function.emitError()
             << "on "
             << (settings.gpu.empty() ? options.target.cpu : settings.gpu)
             << " with schedule " << seed << " at " << run.sizes << ", "
             << fault;
  }
  return success();
}

static LogicalResult check(FuncOp function, StringRef folder) {
  if (settings.takesGradients && failed(test::replaceByGradients(function)))
    return failure();
  FailureOr<std::vector<Run>> runs = evaluateRuns(function);
  if (failed(runs))
    return failure();
  CompileOptions options{.output = (folder + "/model.so").str()};
  if (!settings.gpu.empty())
    options.target = {.device = Device::CUDA, .gpu = settings.gpu};
  for (const std::string &cpu : settings.cpus) {
    options.target.cpu = cpu;
    for (unsigned seed : llvm::seq_inclusive(0U, settings.schedules)) {
      // Apart, a tensor's overrun is caught; together, a fault of the plan.
      options.target.isolatesBuffers = !settings.gpu.empty() && seed % 2 == 0;
      if (failed(checkLibrary(function, *runs, options, seed)))
        return failure();
    }
  }
  return success();
}

int main(int argc, char **argv) {
  llvm::InitLLVM initialize(argc, argv);
  registerPasses();
  parseCommandLine(argc, argv);
  mlir::DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler handler(sources, &context);

  Location nowhere = mlir::UnknownLoc::get(&context);
  if (settings.cpus.empty()) {
    if (settings.gpu.empty() &&
        cpu::Processor::lookup("native", nowhere)->has("avx512vl"))
      settings.cpus.push_back("x86-64-v4");
    settings.cpus.push_back("x86-64-v3");
  }
  mlir::OwningOpRef<mlir::ModuleOp> module =
      settings.inputPath.empty() ? mlir::ModuleOp::create(nowhere)
                                 : mlir::parseSourceFile<mlir::ModuleOp>(
                                       settings.inputPath, sources, &context);
  llvm::SmallString<128> folder;
  if (!module || llvm::sys::fs::createUniqueDirectory("dlc-check", folder))
    return 1;
  for (unsigned i : llvm::seq(settings.graphs))
    test::addRandomGraph(*module, settings.firstSeed + i);

  int64_t passed = 0;
  int64_t faults = 0;
  for (FuncOp function : module->getOps<FuncOp>()) {
    llvm::PrettyStackTraceFormat where("checking @%s",
                                       function.getName().str().c_str());
    ++(succeeded(check(function, folder)) ? passed : faults);
  }
  std::ignore = llvm::sys::fs::remove_directories(folder);
  llvm::outs() << passed << " right, " << faults << " wrong\n";
  return faults == 0 && passed > 0 ? 0 : 1;
}
