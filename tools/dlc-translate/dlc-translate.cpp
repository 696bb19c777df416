// Translates models to the graph dialect, and graphs to their results.

#include "dlc/Dialect/Graph/Evaluator/Evaluator.h"
#include "dlc/Frontend/Lang/Import.h"
#include "dlc/Frontend/ONNX/Import.h"
#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"
#include "mlir/Tools/mlir-translate/Translation.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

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

static FailureOr<ImportOptions>
parseImportOptions(const Options &dims, const Options &shapes, Location loc) {
  auto sizes = parseDims(dims, loc);
  if (failed(sizes))
    return failure();
  ImportOptions options{*sizes};
  for (StringRef option : shapes) {
    auto [name, text] = option.rsplit('=');
    for (StringRef size : llvm::split(text, 'x'))
      if (size.getAsInteger(10, options.shapes[name].emplace_back()))
        return mlir::emitError(loc, "expected NAME=1x2x3, not ") << option;
  }
  return options;
}

/// MLIR's own handler would show the file, but not the node.
static void printWithNode(mlir::Diagnostic &diagnostic, StringRef path) {
  llvm::errs() << path << ": error: ";
  if (auto node = dyn_cast<mlir::NameLoc>(diagnostic.getLocation()))
    llvm::errs() << "node '" << node.getName().getValue() << "': ";
  llvm::errs() << diagnostic << '\n';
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
  Options shapes("shape", llvm::cl::desc("Give an input of a model a shape"),
                 llvm::cl::value_desc("name=1x2x3"));

  mlir::TranslateToMLIRRegistration onnx(
      "import-onnx", "Import an ONNX model from a file",
      [&](llvm::SourceMgr &sources,
          MLIRContext *context) -> mlir::OwningOpRef<Operation *> {
        // External data is found relative to the file, so this needs its path.
        StringRef path = sources.getMemoryBuffer(sources.getMainFileID())
                             ->getBufferIdentifier();
        mlir::ScopedDiagnosticHandler handler(
            context, [&](mlir::Diagnostic &diagnostic) {
              printWithNode(diagnostic, path);
            });
        auto options =
            parseImportOptions(dims, shapes, mlir::UnknownLoc::get(context));
        if (failed(options))
          return nullptr;
        return importONNX(path, *options, *context);
      });
  mlir::TranslateToMLIRRegistration language(
      "import-dl", "Import a file in dlc's own language",
      [&](llvm::SourceMgr &sources,
          MLIRContext *context) -> mlir::OwningOpRef<Operation *> {
        auto options =
            parseImportOptions(dims, shapes, mlir::UnknownLoc::get(context));
        if (failed(options))
          return nullptr;
        return importLanguage(sources.getMemoryBuffer(sources.getMainFileID())
                                  ->getBufferIdentifier(),
                              *options, *context);
      });

  mlir::TranslateRegistration operators(
      "list-onnx-operators", "Print the operators that have an import rule",
      [](const std::shared_ptr<llvm::SourceMgr> &, llvm::raw_ostream &os,
         MLIRContext *) {
        for (StringRef name : getONNXOperators())
          os << name << '\n';
        return success();
      });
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
