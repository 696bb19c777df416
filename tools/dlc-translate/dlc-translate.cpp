// Translates models to the graph dialect, and graphs to their results.

#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"
#include "mlir/Tools/mlir-translate/Translation.h"
#include "llvm/Support/CommandLine.h"

using namespace dlc;
using namespace dlc::graph;

using Options = llvm::cl::list<std::string>;

static FailureOr<llvm::StringMap<int64_t>> parseDims(const Options &options,
                                                     Location loc) {
  llvm::StringMap<int64_t> dims;
  for (StringRef option : options) {
    auto [name, size] = option.rsplit('=');
    if (size.getAsInteger(10, dims[name]) || dims[name] < 0)
      return mlir::emitError(loc, "expected NAME=SIZE, not ") << option;
  }
  return dims;
}

/// Runs each function on arguments that count 0, 1, 2, ...
static LogicalResult printResults(mlir::ModuleOp module, const Options &options,
                                  llvm::raw_ostream &os) {
  auto dims = parseDims(options, module.getLoc());
  if (failed(dims))
    return failure();
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    if (function.isExternal())
      continue;
    std::vector<Tensor> arguments;
    for (Value argument : function.getArguments()) {
      auto type = dyn_cast<TensorType>(argument.getType());
      auto shape = type ? asConstants(llvm::map_to_vector(
                              type.getShape(),
                              [&](const Dim &dim) {
                                return substituteSymbols(dim, *dims);
                              }))
                        : std::nullopt;
      if (!shape)
        return function.emitError("--dim must fix the shape of ")
               << argument.getType();
      Tensor &tensor = arguments.emplace_back(type.getElementType(), *shape);
      for (int64_t i : llvm::seq(tensor.getNumElements()))
        tensor.setFromDouble(i, static_cast<double>(i));
    }
    FailureOr<std::vector<Tensor>> results = evaluate(function, arguments);
    if (failed(results))
      return failure();
    os << '@' << function.getName() << '\n';
    for (const Tensor &result : *results)
      os << result << '\n';
  }
  return success();
}

int main(int argc, char **argv) {
  Options dims("dim", llvm::cl::desc("Give a named dimension a size"),
               llvm::cl::value_desc("name=size"));

  mlir::TranslateFromMLIRRegistration evaluation(
      "evaluate", "Print the results for arguments that count 0, 1, 2, ...",
      [&](mlir::ModuleOp module, llvm::raw_ostream &os) {
        return printResults(module, dims, os);
      },
      [](mlir::DialectRegistry &registry) {
        registry.insert<GraphDialect, mlir::func::FuncDialect>();
      });
  return failed(mlir::mlirTranslateMain(argc, argv, "dlc translation driver"));
}
