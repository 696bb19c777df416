// Compiles a function, and compares its results with the evaluator's.

#include "Check.h"
#include "Gradients.h"
#include "GuardedMemory.h"
#include "Random.h"
#include "RandomSchedules.h"
#include "Rounding.h"
#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"
#include "dlc/Driver/Compiler.h"
#include "dlc/Loader/Loader.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

#include <cfloat>

using namespace dlc;
using graph::Tensor;
using mlir::func::FuncOp;
using test::CheckOptions;
using test::GuardedMemory;

namespace {
struct Run {
  Attribute sizes;
  std::vector<Tensor> arguments;
  /// Those of the arguments that are not weights.
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
};

/// One way to compile a function.
struct Way {
  Target target;
  /// The seed of random schedules, or 0 for the compiler's own.
  unsigned schedule;
  bool hasExternalWeights;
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

static bool isInput(FuncOp function, unsigned position) {
  return !function.getArgAttr(position, "test.constant") &&
         !function.getArgAttr(position, "test.variable");
}

/// The position of the argument that a result is assigned to, if any.
static std::optional<unsigned> findAssigned(FuncOp function, unsigned result) {
  Attribute name = function.getResultAttr(result, "test.variable");
  for (unsigned position : llvm::seq(function.getNumArguments()))
    if (name && function.getArgAttr(position, "test.variable") == name)
      return position;
  return std::nullopt;
}

/// Turns results into assignments, which a second function reads back.
static void assignResults(FuncOp function, ArrayRef<Value> sources) {
  Operation *terminator = function.front().getTerminator();
  mlir::ImplicitLocOpBuilder builder(function.getLoc(), terminator);
  llvm::BitVector assigned;
  SmallVector<Value> variables;
  for (auto [result, value] : llvm::enumerate(terminator->getOperands())) {
    std::optional<unsigned> position = findAssigned(function, result);
    assigned.push_back(position.has_value());
    if (position)
      graph::AssignOp::create(builder, value,
                              variables.emplace_back(sources[*position]));
  }
  if (variables.empty())
    return;
  terminator->eraseOperands(assigned);
  (void)function.eraseResults(assigned);

  builder.setInsertionPointAfter(function);
  auto reader = FuncOp::create(
      builder, "read",
      builder.getFunctionType({}, ValueRange(variables).getTypes()));
  builder.setInsertionPointToStart(reader.addEntryBlock());
  for (Value &variable : variables)
    variable = builder.clone(*variable.getDefiningOp())->getResult(0);
  mlir::func::ReturnOp::create(builder, variables);
}

/// A module of its own for a function, which holds its weights and variables.
static mlir::OwningOpRef<mlir::ModuleOp> isolate(FuncOp original,
                                                 bool hasExternalWeights) {
  mlir::OwningOpRef module = mlir::ModuleOp::create(original.getLoc());
  FuncOp function = original.clone();
  function.setName("main");
  module->push_back(function);
  graph::GraphBuilder builder(function.getLoc(), function.getBody());
  llvm::BitVector held;
  SmallVector<Value> sources(function.getArguments());
  for (auto [position, source] : llvm::enumerate(sources)) {
    held.push_back(!isInput(function, position));
    if (!held.back())
      continue;
    mlir::BlockArgument argument = function.getArgument(position);
    graph::TensorType type = graph::getTensorType(argument);
    Attribute value = graph::getConstantAttr(
        type.getElementType(), makeInput(function, argument, {}).takeBlob());
    std::string name = std::to_string(position);
    if (function.getArgAttr(position, "test.variable"))
      source = graph::VariableOp::create(builder, type, name, value, nullptr);
    else if (hasExternalWeights)
      source = graph::ParameterOp::create(builder, type, name, value);
    else
      source = graph::ConstantOp::create(builder, type, value);
    argument.replaceAllUsesWith(source);
  }
  assignResults(function, sources);
  (void)function.eraseArguments(held);
  return module;
}

static void roundToFP16(Tensor &tensor) {
  for (float &element : tensor.getMutableElements<float>()) {
    llvm::APFloat value(element);
    bool isInexact;
    value.convert(llvm::APFloat::IEEEhalf(), llvm::APFloat::rmNearestTiesToEven,
                  &isInexact);
    element = value.convertToFloat();
  }
}

/// In fp16, the evaluator gets the inputs that tensor cores would see. What is
/// left is the error of the kernels.
static FailureOr<std::vector<Run>>
evaluateRuns(FuncOp function, std::optional<graph::Precision> precision) {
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
    Run &run = runs.emplace_back(Run{sizes});
    for (mlir::BlockArgument argument : function.getArguments()) {
      Tensor &tensor =
          run.arguments.emplace_back(makeInput(function, argument, values));
      if (!isInput(function, argument.getArgNumber()))
        continue;
      if (precision == graph::Precision::FP16 &&
          tensor.getElementType().isF32())
        roundToFP16(tensor);
      run.inputs.push_back(tensor.clone());
    }
    auto expected = graph::evaluate(function, run.arguments);
    if (failed(expected))
      return failure();
    run.expected = std::move(*expected);
  }
  return runs;
}

/// Says what is wrong, or nothing.
static std::string compare(const Tensor &expected, ArrayRef<char> bytes,
                           double tolerance, double noise = 0) {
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
        !(std::abs(got - want) <= tolerance * largest + noise))
      return llvm::formatv("element {0} is {1:e}, not {2:e}", i, got, want);
  }
  return "";
}

static GuardedMemory::Side pickSide(test::Random &random) {
  return random.oneIn(3) ? GuardedMemory::Start : GuardedMemory::End;
}

static std::string compareResult(FuncOp function, const Run &run, size_t number,
                                 const dlc_output &output, double tolerance) {
  const Tensor &expected = run.expected[number];
  ArrayRef bytes(static_cast<const char *>(output.data), output.bytes);
  if (expected.getShape() != ArrayRef(output.shape, output.rank))
    return "the shape differs";
  if (!function->hasAttr("test.made_up") ||
      !expected.getElementType().isFloat())
    return compare(expected, bytes, tolerance);

  if (expected.getElementType().isF64())
    tolerance *= DBL_EPSILON / FLT_EPSILON;
  if (compare(expected, bytes, tolerance).empty())
    return "";
  return compare(
      expected, bytes, tolerance,
      4 * test::measureRounding(function, run.arguments, number, expected));
}

static std::string checkRun(FuncOp function, const loader::Library &library,
                            loader::Context &context, const Run &run,
                            test::Random &random, double tolerance) {
  GuardedMemory memory(pickSide(random));
  // A gap of one byte leaves no element aligned.
  size_t gap = random.oneIn(3);
  std::vector<dlc_input> inputs;
  for (auto [tensor, info] : llvm::zip_equal(run.inputs, library.getInputs())) {
    auto data = memory.allocate(tensor.getBytes().size(), gap);
    llvm::copy(tensor.getBytes(), data.begin());
    llvm::copy(tensor.getShape(),
               inputs.emplace_back(dlc_input{data.data(), info.type, info.rank})
                   .shape);
  }
  SmallVector<unsigned> returned, assigned;
  for (unsigned number : llvm::seq(function.getNumResults()))
    (findAssigned(function, number) ? assigned : returned).push_back(number);

  auto checkCall = [&](ArrayRef<dlc_input> given,
                       ArrayRef<unsigned> numbers) -> std::string {
    std::vector<dlc_output> outputs;
    for (unsigned number : numbers) {
      auto data = memory.allocate(run.expected[number].getBytes().size(), gap);
      outputs.push_back({data.data(), data.size()});
    }
    try {
      context.run(given, outputs);
    } catch (const loader::Error &error) {
      return error.what();
    }
    for (auto [number, output] : llvm::zip_equal(numbers, outputs)) {
      std::string fault =
          compareResult(function, run, number, output, tolerance);
      if (!fault.empty())
        return llvm::formatv("result {0}: {1}", number, fault);
    }
    return "";
  };
  std::string fault = checkCall(inputs, returned);
  if (!fault.empty() || assigned.empty())
    return fault;
  context.selectFunction(1);
  return checkCall({}, assigned);
}

static LogicalResult compile(FuncOp function, const Way &way,
                             const CheckOptions &options, StringRef path) {
  mlir::OwningOpRef module = isolate(function, way.hasExternalWeights);
  mlir::PassManager passes(function.getContext());
  if (!options.passes.empty()) {
    if (failed(mlir::parsePassPipeline(options.passes, passes)))
      return failure();
  } else {
    std::unique_ptr<Backend> backend =
        createBackend(way.target, *function.getContext());
    if (!backend)
      return failure();
    addInferencePasses(passes, *backend);
    addKernelPasses(passes, *backend);
  }
  if (way.schedule)
    test::randomizeSchedules(passes, llvm::xxh3_64bits(function.getName()) +
                                         way.schedule);
  if (failed(passes.run(*module)))
    return failure();
  return compile(*module, {.output = path.str(),
                           .target = way.target,
                           .verifiesEachPass = true,
                           .onProgram = [&](mlir::ModuleOp program) {
                             test::plant(options.bug, program);
                           }});
}

static LogicalResult checkLibrary(FuncOp function, ArrayRef<Run> runs,
                                  const Way &way, const CheckOptions &options,
                                  test::Random &random) {
  std::string path = options.folder + "/model.so";
  if (failed(compile(function, way, options, path)))
    return failure();

  GuardedMemory memory(pickSide(random));
  auto library = loader::Library::load(path);
  library->setAllocator(memory.getAllocator());
  std::optional<loader::Context> context;
  for (const Run &run : runs) {
    // Memory that a larger run has left would hide an overrun, and variables
    // must start afresh.
    if (!context || way.target.isolatesBuffers || !options.gpu.empty() ||
        library->getManifest().variables()->size() > 0)
      context.emplace(library, loader::Options{.threads = static_cast<int>(
                                                   random.between(1, 8))});
    std::string fault =
        checkRun(function, *library, *context, run, random, options.tolerance);
    if (!fault.empty())
      return function.emitError()
             << "on " << (options.gpu.empty() ? way.target.cpu : options.gpu)
             << " with schedule " << way.schedule << " at " << run.sizes << ", "
             << fault;
  }
  return success();
}

static SmallVector<Way> listWays(const CheckOptions &options,
                                 test::Random &random) {
  SmallVector<Way> ways;
  for (const std::string &cpu : options.cpus) {
    for (unsigned schedule : llvm::seq_inclusive(0U, options.schedules)) {
      Way way{{.cpu = cpu}, schedule, options.hasExternalWeights};
      if (!options.gpu.empty())
        way.target = {Device::CUDA, cpu, options.gpu};
      // Apart, a tensor's overrun is caught; together, a fault of the plan.
      way.target.isolatesBuffers =
          options.gpu.empty() ? random.oneIn(3) : schedule % 2 == 0;
      way.target.sharesAllKernels = !random.oneIn(4);
      ways.push_back(way);
    }
  }
  if (options.picksOneWay) {
    ways = {random.pick(ways)};
    ways[0].hasExternalWeights |= random.oneIn(8);
  }
  return ways;
}

test::Verdict test::check(FuncOp original, const CheckOptions &options) {
  mlir::OwningOpRef<FuncOp> function = original.clone();
  if (options.takesGradients && failed(replaceByGradients(*function)))
    return Verdict::Wrong;
  auto passes = mlir::PassManager::on<FuncOp>(original.getContext());
  if (options.precision)
    passes.addPass(graph::createSetPrecisionPass({*options.precision}));
  if (failed(passes.run(*function)))
    return Verdict::Invalid;
  FailureOr<std::vector<Run>> runs = evaluateRuns(*function, options.precision);
  if (failed(runs))
    return Verdict::Invalid;
  for (Run &run : *runs)
    if (options.takesGradients &&
        failed(compareWithDifferences(*function, run.arguments, run.expected)))
      return Verdict::Wrong;

  Random random(llvm::xxh3_64bits(original.getName()));
  for (const Way &way : listWays(options, random))
    if (failed(checkLibrary(*function, *runs, way, options, random)))
      return Verdict::Wrong;
  return Verdict::Right;
}
