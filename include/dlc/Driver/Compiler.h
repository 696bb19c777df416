// Compiles a model, from its file to a library or to the text of its IR.

#ifndef DLC_DRIVER_COMPILER_H
#define DLC_DRIVER_COMPILER_H

#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "dlc/Driver/CompiledProgram.h"
#include "dlc/Driver/Pipeline.h"
#include "dlc/Frontend/Lang/Import.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Support/Timing.h"
#include "llvm/ADT/StringMap.h"

#include <optional>

namespace dlc {

/// The levels of IR, from the highest down.
enum class Level : uint8_t { Graph, Kernels, Program, LLVM, Assembly, PTX };

struct CompileOptions {
  std::string model;
  /// A library, or a .safetensors file for just the weights. With `emit`, "-"
  /// or nothing means standard output.
  std::string output;
  /// The prefix of the C symbols; by default, made from `output`.
  std::string name;
  /// What is for training follows from `training`.
  ImportOptions import;
  /// What dynamic dimensions are likely to be. Any other size works too.
  llvm::StringMap<int64_t> typicalSizes;
  Target target;
  /// By default, what the model says.
  std::optional<graph::Precision> precision;
  std::optional<graph::QuantizePassOptions> quantization;
  graph::TieStatePassOptions state;
  std::optional<TrainingConfig> training;
  std::optional<Level> emit;
  /// Runs MLIR's verifier after every pass, and not only after the import.
  bool verifiesEachPass = false;
  /// Each phase and pass is timed within this, unless it is null.
  mlir::Timer timer;

  /// These are told what is being done, and shown the planned program.
  std::function<void(StringRef)> onPhase = [](StringRef) {};
  std::function<void(mlir::ModuleOp)> onProgram = [](mlir::ModuleOp) {};
};

/// Whether it is a folder whose model is a built-in architecture, and no ONNX
/// file.
bool isModelFolder(const std::string &path);

struct ModelInfo {
  std::vector<Signature> functions;
  /// Only dlc's own language has layers.
  std::vector<LayerInfo> layers;
  std::map<std::string, std::string> metadata;
};

/// These two print what goes wrong to standard error.
mlir::LogicalResult compile(const CompileOptions &options,
                            mlir::MLIRContext &context);
mlir::FailureOr<ModelInfo> readInfo(const CompileOptions &options,
                                    mlir::MLIRContext &context);

/// While it lasts, errors are printed as "model.onnx: error: node 'c':
/// message".
class ErrorPrinter : mlir::ScopedDiagnosticHandler {
public:
  ErrorPrinter(MLIRContext &context, StringRef model);
};

/// Finds what would be refused at the end, before any work is done.
LogicalResult checkOptions(const CompileOptions &options, MLIRContext &context);

/// Null after an error.
mlir::OwningOpRef<mlir::ModuleOp>
importModel(const CompileOptions &options, MLIRContext &context,
            std::vector<LayerInfo> *layers = nullptr);

/// Compiles a module that holds a graph, or a program whose kernels are
/// scheduled. Its weights are used up.
mlir::LogicalResult compile(mlir::ModuleOp module,
                            const CompileOptions &options);

} // namespace dlc

#endif // DLC_DRIVER_COMPILER_H
