// `dlc verify`: compares compiled code with the evaluator.
//
// To find where they part, the model is cut after some node, and all that is
// still needed there becomes an output. What comes before is fused as ever. The
// first cut that differs is found by bisection.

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
  /// Disturbs all that is rounded to an integer, by a little more than float
  /// arithmetic does. Gives false if there is none.
  bool nudgeRoundings();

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

bool Subject::nudgeRoundings() {
  bool isQuantized = false;
  function.walk([&](graph::ElementwiseOp op) {
    isQuantized |= op.getFn() == graph::Fn::Cast &&
                   graph::getElementType(op).isInteger(8) &&
                   graph::getElementType(op.getOperand(0)).isFloat();
  });
  // Ties go either way, so the sign alternates.
  double nudge = 1e-4;
  function.walk([&](graph::ElementwiseOp op) {
    if (isQuantized && op.getFn() == graph::Fn::Round)
      op->setOperand(0, graph::GraphBuilder(op.getLoc(), op)
                            .apply(graph::Fn::Mul, op.getOperand(0),
                                   1 + (nudge = -nudge)));
  });
  return isQuantized;
}

/// Relative, in the L2 norm. Infinities and NaNs must be the same, and so must
/// integers unless they may be codes.
static double measureError(const dlc_output &actual,
                           const graph::Tensor &expected, bool hasCodes) {
  if (ArrayRef(actual.shape, actual.rank) != expected.getShape())
    return HUGE_VAL;
  ArrayRef<char> bytes = expected.getBytes();
  if (!getFloatSemantics(actual.type) && !hasCodes)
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
  auto prepare = [&] {
    Subject subject = import();
    if (cut)
      subject.cutAfter(*cut);
    return subject;
  };
  if (failed(compile(*prepare().module, options)))
    throw Reported();
  auto library = loader::Library::load(options.output);
  if (!cut) {
    inputs = gatherInputs(library->getInputs(), running);
    for (const dlc_tensor_info &output : library->getOutputs())
      outputNames.emplace_back(output.name);
  }
  loader::Context compiled(library, running.context);
  std::vector<dlc_output> actual = compiled.run(
      llvm::map_to_vector<0>(inputs, std::mem_fn(&Tensor::asInput)));

  std::vector<graph::Tensor> arguments;
  for (const Tensor &input : inputs)
    llvm::copy(
        input.bytes,
        arguments
            .emplace_back(getNumberedType(input.type, &context), input.shape)
            .getMutableBytes()
            .begin());
  auto expected = graph::evaluate(prepare().function, arguments);
  if (failed(expected))
    throw Reported();
  std::vector<Comparison> errors;
  Subject nudged = prepare();
  bool hasCodes = nudged.nudgeRoundings();
  for (auto [output, tensor] : llvm::zip_equal(actual, *expected))
    errors.push_back({measureError(output, tensor, hasCodes)});
  if (!hasCodes)
    return errors;

  auto other = graph::evaluate(nudged.function, arguments);
  if (failed(other))
    throw Reported();
  for (auto [comparison, output, tensor, moved] :
       llvm::zip_equal(errors, actual, *expected, *other)) {
    output.data = moved.getMutableBytes().data();
    llvm::copy(moved.getShape(), output.shape);
    comparison.allowance = 3 * measureError(output, tensor, hasCodes);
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
  for (auto [name, each] : llvm::zip_equal(verifier.outputNames, errors)) {
    llvm::outs() << llvm::formatv("{0}: relative error {1:e1}", name,
                                  each.error);
    if (each.allowance > 0)
      llvm::outs() << llvm::formatv(
          ", and codes that round the other way explain up to {0:e1}",
          each.allowance);
    llvm::outs() << '\n';
  }
  if (llvm::none_of(errors, isTooLarge)) {
    llvm::outs() << llvm::formatv(
        "the library agrees with the evaluator within {0:e1}\n", limit);
    return success();
  }

  llvm::outs().flush();
  Subject subject = verifier.import();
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
