// Checks compiled code against the evaluator, for the functions of a graph file
// or for made-up ones. Check.h says how.

#include "Check.h"
#include "RandomGraph.h"
#include "Shrink.h"
#include "dlc/Driver/Pipeline.h"
#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/SourceMgr.h"

#include <sys/wait.h>
#include <unistd.h>

using namespace dlc;
using mlir::func::FuncOp;
using test::Verdict;
namespace cl = llvm::cl;

namespace {
/// Apart from LLVM's option objects, which the linker resets each time it runs.
struct Settings {
  std::string inputPath;
  unsigned graphs;
  unsigned firstSeed;
  bool shrinks;
  test::CheckOptions check;
};
} // namespace

static Settings parseCommandLine(int argc, char **argv) {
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
  static cl::opt<bool> oneWay(
      "one-way", cl::desc("Pick one processor and schedule for each function"));
  static cl::opt<bool> shrinks(
      "shrink", cl::desc("Print each failure as a small test, also a crash"));
  static cl::opt<test::Bug> bug(
      "plant", cl::desc("Spoil the program"),
      cl::values(clEnumValN(test::Bug::Fusion, "fusion", "In an epilogue"),
                 clEnumValN(test::Bug::Edges, "edges", "In the last vector"),
                 clEnumValN(test::Bug::Memory, "memory", "In the plan")));
  cl::ParseCommandLineOptions(argc, argv);
  Settings settings{inputPath,
                    graphs,
                    seed,
                    shrinks,
                    {"", cpus, gpu, std::nullopt, external, gradients, passes,
                     schedules, oneWay, bug, tolerance}};
  if (precision.getNumOccurrences())
    settings.check.precision = precision;
  return settings;
}

/// Silently, and in a process of its own, so that a crash counts as wrong.
static bool isWrong(FuncOp function, const test::CheckOptions &options) {
  int status = 0;
  if (pid_t child = fork()) {
    waitpid(child, &status, 0);
    return status != 0;
  }
  std::ignore = freopen("/dev/null", "w", stderr);
  setenv("LLVM_DISABLE_SYMBOLIZATION", "1", /*replace=*/1);
  _exit(succeeded(mlir::verify(function)) &&
        test::check(function, options) == Verdict::Wrong);
}

static void printTest(FuncOp function, ArrayRef<StringRef> arguments) {
  llvm::outs() << "// RUN: dlc-check %s";
  for (StringRef flag : arguments)
    if (flag.starts_with("--") &&
        !llvm::is_contained({"--shrink", "--random-graphs", "--seed"},
                            flag.split('=').first))
      llvm::outs() << ' ' << flag;
  llvm::outs() << "\n\n" << function << '\n';
  llvm::outs().flush();
}

int main(int argc, char **argv) {
  llvm::InitLLVM initialize(argc, argv);
  registerPasses();
  Settings settings = parseCommandLine(argc, argv);
  test::CheckOptions &options = settings.check;
  mlir::DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler handler(sources, &context);

  Location nowhere = mlir::UnknownLoc::get(&context);
  if (options.cpus.empty()) {
    if (options.gpu.empty() &&
        cpu::TargetAttr::lookup("native", nowhere)->has("avx512vl"))
      options.cpus.emplace_back("x86-64-v4");
    options.cpus.emplace_back("x86-64-v3");
  }
  mlir::OwningOpRef<mlir::ModuleOp> module =
      settings.inputPath.empty() ? mlir::ModuleOp::create(nowhere)
                                 : mlir::parseSourceFile<mlir::ModuleOp>(
                                       settings.inputPath, sources, &context);
  llvm::SmallString<128> folder;
  if (!module || llvm::sys::fs::createUniqueDirectory("dlc-check", folder))
    return 1;
  options.folder = folder.str();

  int64_t passed = 0;
  int64_t faults = 0;
  auto visit = [&](FuncOp function) {
    llvm::PrettyStackTraceFormat where("checking @%s",
                                       function.getName().str().c_str());
    auto fails = [&](FuncOp each) { return isWrong(each, options); };
    if (settings.shrinks && fails(function)) {
      printTest(*test::shrink(function, fails),
                SmallVector<StringRef>(argv + 1, argv + argc));
      ++faults;
    } else {
      ++(test::check(function, options) == Verdict::Right ? passed : faults);
    }
  };
  llvm::for_each(module->getOps<FuncOp>(), visit);
  for (unsigned i : llvm::seq(settings.graphs)) {
    llvm::PrettyStackTraceFormat where("at seed %u", settings.firstSeed + i);
    FuncOp function = test::addRandomGraph(*module, settings.firstSeed + i,
                                           options.takesGradients);
    Location name = mlir::NameLoc::get(function.getNameAttr());
    function.walk([&](Operation *op) { op->setLoc(name); });
    visit(function);
    function.erase();
  }
  std::ignore = llvm::sys::fs::remove_directories(folder);
  llvm::outs() << passed << " right, " << faults << " wrong\n";
  return faults == 0 && passed > 0 ? 0 : 1;
}
