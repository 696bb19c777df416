// `dlc verify`: compares compiled code with the evaluator.
//
// To find where they part, the model is cut after some node, and all that is
// still needed there becomes an output. What comes before is fused as ever. The
// first cut that differs is found by bisection.
//
// In a quantised model, a value near a tie may round to either code, and later
// layers amplify that. So the library also gives its codes. Each is checked,
// and the evaluator goes on from the library's.

#include "Commands.h"
#include "dlc/Dialect/Graph/Autodiff/Passes.h"
#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"
#include "dlc/Support/ElementTypes.h"
#include "dlc/Support/Locations.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace dlc;
using namespace dlc::tool;
using mlir::func::FuncOp;

namespace {

/// The model's function, with its gradients written out and its variables
/// fixed.
struct Subject {
  Subject(const CompileOptions &options, StringRef name, MLIRContext &context);

  /// The positions of the operations that end a node.
  SmallVector<size_t> findCuts();
  void cutAfter(size_t position);
  /// Adds the codes that floats are rounded to as results. If `areGiven`, their
  /// users read new arguments instead. Gives their number.
  size_t exposeCodes(bool areGiven);
  /// Shifts all that is rounded to an integer by a fraction of a step.
  void shiftRoundings(double shift);

  mlir::OwningOpRef<mlir::ModuleOp> module;
  FuncOp function;
};

struct Comparison {
  double error;
  /// What codes that round the other way can account for.
  double allowance = 0;
};

class Verifier {
public:
  Verifier(const CompileOptions &options, const BenchOptions &running)
      : options(options), running(running), printer(context, options.model) {
    orRefuse(workspace.openTemporary());
    this->options.output = workspace.add("model.so");
    // The evaluator draws the numbers of this seed.
    this->running.context.seed = 0;
  }

  /// The error of each output, of the whole model or up to a cut.
  std::vector<Comparison> compare(std::optional<size_t> cut = std::nullopt);
  Subject import() { return {options, running.function, context}; }

  std::vector<std::string> outputNames;
  bool sharesCodes = false;

private:
  CompileOptions options;
  BenchOptions running;
  MLIRContext context;
  ErrorPrinter printer;
  Workspace workspace;
  std::vector<Tensor> inputs;
};

} // namespace

Subject::Subject(const CompileOptions &options, StringRef name,
                 MLIRContext &context)
    : module(importModel(options, context)) {
  mlir::PassManager passes(&context);
  passes.addNestedPass<FuncOp>(graph::createDifferentiatePass());
  passes.addNestedPass<FuncOp>(graph::createElideRoundingsPass());
  if (!module || failed(passes.run(*module)))
    throw Reported();
  for (FuncOp each : llvm::make_early_inc_range(module->getOps<FuncOp>())) {
    if (!function && (name.empty() || each.getName() == name))
      function = each;
    else
      each.erase();
  }
  if (!function)
    refuse("the model has no function '" + name + "'");
  function.walk([](graph::AssignOp op) { op.erase(); });
  function.walk([](graph::VariableOp op) {
    mlir::OpBuilder builder(op);
    op.replaceAllUsesWith(graph::ConstantOp::create(builder, op.getLoc(),
                                                    op.getType(),
                                                    op.getValueAttr())
                              .getResult());
    op.erase();
  });
}

SmallVector<size_t> Subject::findCuts() {
  SmallVector<size_t> cuts;
  for (auto [position, op] :
       llvm::enumerate(function.front().without_terminator()))
    if (op.getNumOperands() + op.getNumRegions() > 0 &&
        op.getLoc() != op.getNextNode()->getLoc())
      cuts.push_back(position);
  return cuts;
}

void Subject::cutAfter(size_t position) {
  mlir::Block &body = function.front();
  Operation *last = &*std::next(body.begin(), position);
  SmallVector<Value> live;
  for (Operation &op : llvm::make_range(body.begin(), ++last->getIterator()))
    for (Value result : op.getResults())
      if (!isa<graph::ConstantOp>(op) &&
          graph::getRank(result) <= DLC_MAX_RANK &&
          llvm::any_of(result.getUsers(), [&](Operation *user) {
            return last->isBeforeInBlock(body.findAncestorOpInBlock(*user));
          }))
        live.push_back(result);
  while (last->getNextNode())
    body.back().erase();
  auto builder = mlir::OpBuilder::atBlockEnd(&body);
  mlir::func::ReturnOp::create(builder, function.getLoc(), live);
  function.removeResAttrsAttr();
  function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                           ValueRange(live).getTypes()));
}

static bool makesCodes(graph::ElementwiseOp op) {
  return op.getFn() == graph::Fn::Cast &&
         graph::getElementType(op).isInteger(8) &&
         graph::getElementType(op.getOperand(0)).isFloat();
}

size_t Subject::exposeCodes(bool areGiven) {
  mlir::Block &body = function.front();
  size_t count = 0;
  for (auto op : body.getOps<graph::ElementwiseOp>()) {
    if (!makesCodes(op) || graph::getRank(op) > DLC_MAX_RANK)
      continue;
    if (areGiven)
      op.getResult().replaceUsesWithIf(
          body.addArgument(op.getType(), op.getLoc()),
          [&](mlir::OpOperand &use) { return use.getOwner() != &body.back(); });
    body.back().insertOperands(body.back().getNumOperands(), op.getResult());
    ++count;
  }
  SmallVector<mlir::DictionaryAttr> arguments, results;
  function.getAllArgAttrs(arguments);
  function.getAllResultAttrs(results);
  arguments.resize(body.getNumArguments());
  results.resize(body.back().getNumOperands());
  function.setType(mlir::FunctionType::get(function.getContext(),
                                           body.getArgumentTypes(),
                                           body.back().getOperandTypes()));
  function.setAllArgAttrs(arguments);
  function.setAllResultAttrs(results);
  return count;
}

void Subject::shiftRoundings(double shift) {
  function.walk([&](graph::ElementwiseOp op) {
    if (op.getFn() == graph::Fn::Round)
      op->setOperand(0, graph::GraphBuilder(op.getLoc(), op)
                            .apply(graph::Fn::Add, op.getOperand(0), shift));
  });
}

/// Relative, in the L2 norm. Infinities and NaNs must be the same, and so must
/// integers unless they may be codes.
static double measureError(const dlc_output &actual,
                           const graph::Tensor &expected, bool mayBeCodes) {
  if (ArrayRef(actual.shape, actual.rank) != expected.getShape())
    return HUGE_VAL;
  ArrayRef<char> bytes = expected.getBytes();
  if (!getFloatSemantics(actual.type) && !mayBeCodes)
    return ArrayRef(static_cast<const char *>(actual.data), actual.bytes) ==
                   bytes
               ? 0
               : HUGE_VAL;
  dlc_output reference = actual;
  reference.data = const_cast<char *>(bytes.data());
  double error = 0, norm = 0;
  for (int64_t i : llvm::seq(expected.getNumElements())) {
    double x = getElement(actual, i), y = getElement(reference, i);
    if (std::isfinite(x) && std::isfinite(y)) {
      error = std::hypot(error, x - y);
      norm = std::hypot(norm, y);
    } else if (x != y && !(std::isnan(x) && std::isnan(y))) {
      return HUGE_VAL;
    }
  }
  return error == 0 ? 0 : error / norm;
}

std::vector<Comparison> Verifier::compare(std::optional<size_t> cut) {
  // Compiling uses up the weights, so each side has a model of its own.
  size_t codes = 0;
  auto prepare = [&](bool isEvaluated) {
    Subject subject = import();
    if (cut)
      subject.cutAfter(*cut);
    if (sharesCodes)
      codes = subject.exposeCodes(/*areGiven=*/isEvaluated);
    return subject;
  };
  if (failed(compile(*prepare(false).module, options)))
    throw Reported();
  auto library = loader::Library::load(options.output);
  if (!cut && !sharesCodes) {
    inputs = gatherInputs(library->getInputs(), running);
    for (const dlc_tensor_info &output : library->getOutputs())
      outputNames.emplace_back(output.name);
  }
  loader::Context compiled(library, running.context);
  std::vector<dlc_output> actual = compiled.run(
      llvm::map_to_vector<0>(inputs, std::mem_fn(&Tensor::asInput)));

  std::vector<graph::Tensor> arguments;
  auto addArgument = [&](dlc_type type, ArrayRef<int64_t> shape,
                         const void *data) {
    auto bytes = arguments.emplace_back(getNumberedType(type, &context), shape)
                     .getMutableBytes();
    std::copy_n(static_cast<const char *>(data), bytes.size(), bytes.begin());
  };
  for (const Tensor &input : inputs)
    addArgument(input.type, input.shape, input.bytes.data());
  for (const dlc_output &output : ArrayRef(actual).take_back(codes))
    addArgument(output.type, ArrayRef(output.shape, output.rank), output.data);
  auto evaluate = [&](double shift) {
    Subject subject = prepare(true);
    if (shift != 0)
      subject.shiftRoundings(shift);
    auto results = graph::evaluate(subject.function, arguments);
    if (failed(results))
      throw Reported();
    // A constant result may borrow from the subject.
    return llvm::map_to_vector<0>(*results, std::mem_fn(&graph::Tensor::clone));
  };

  auto expected = evaluate(0);
  std::vector<Comparison> errors;
  for (auto [output, tensor] : llvm::zip_equal(actual, expected))
    errors.push_back({measureError(output, tensor, sharesCodes)});
  if (!sharesCodes)
    return errors;
  // More than the rounding of floats can move a value, in steps.
  for (double shift : {-2e-3, 2e-3}) {
    auto shifted = evaluate(shift);
    for (auto [comparison, output, tensor, moved] :
         llvm::zip_equal(errors, actual, expected, shifted)) {
      dlc_output other = output;
      other.data = moved.getMutableBytes().data();
      llvm::copy(moved.getShape(), other.shape);
      comparison.allowance += 2 * measureError(other, tensor, true);
    }
  }
  return errors;
}

mlir::LogicalResult
dlc::tool::verifyModel(CompileOptions options, const BenchOptions &running,
                       std::optional<double> tolerance) try {
  double limit = tolerance.value_or(
      options.precision > graph::Precision::FP32 ? 2e-2 : 1e-4);
  auto isTooLarge = [&](Comparison each) {
    return !(each.error <= limit + each.allowance);
  };
  Verifier verifier(options, running);
  std::vector<Comparison> errors = verifier.compare();
  auto print = [&] {
    for (auto [name, each] : llvm::zip(verifier.outputNames, errors))
      llvm::outs() << llvm::formatv("{0}: relative error {1:e1}\n", name,
                                    each.error);
  };
  print();
  Subject subject = verifier.import();
  auto findCodes = [](graph::ElementwiseOp op) {
    return mlir::WalkResult(failure(makesCodes(op)));
  };
  if (llvm::any_of(errors, isTooLarge) &&
      subject.function.walk(findCodes).wasInterrupted()) {
    llvm::outs() << "ties may round to either code, so again with the "
                    "library's own codes, each of them checked:\n";
    verifier.sharesCodes = true;
    errors = verifier.compare();
    print();
  }
  if (llvm::none_of(errors, isTooLarge)) {
    llvm::outs() << llvm::formatv(
        "the library agrees with the evaluator within {0:e1}\n", limit);
    return success();
  }

  llvm::outs().flush();
  SmallVector<size_t> cuts = subject.findCuts();
  const size_t *first = llvm::partition_point(cuts, [&](size_t cut) {
    return llvm::none_of(verifier.compare(cut), isTooLarge);
  });
  Location loc =
      first == cuts.end()
          ? subject.function.getLoc()
          : std::next(subject.function.front().begin(), *first)->getLoc();
  return mlir::emitError(loc)
         << llvm::formatv("from here on, the library and the evaluator "
                          "differ by more than {0:e1}",
                          limit)
                .str();
} catch (const Reported &) {
  return failure();
}
