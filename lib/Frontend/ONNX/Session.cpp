// What the nodes of a model share while it is imported.

#include "Session.h"
#include "mlir/IR/Diagnostics.h"

using namespace dlc;
using namespace dlc::onnx_import;

std::optional<Failure> Session::attempt(function_ref<void()> work) {
  Failure failure{b.getLoc(), {}};
  mlir::ScopedDiagnosticHandler recording(
      b.getContext(), [&](mlir::Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != mlir::DiagnosticSeverity::Error)
          return mlir::failure();
        failure = {diagnostic.getLocation(), diagnostic.str()};
        return success();
      });

  Location outside = b.getLoc();
  mlir::OwningOpRef<Operation *> mark = b.iota(2).getDefiningOp();
  try {
    work();
    return std::nullopt;
  } catch (const Refusal &refusal) {
    failure = {b.getLoc(), refusal.what()};
  } catch (const Reported &) {
    b.clearFailure();
  }
  b.discardAfter(*mark);
  b.setLoc(outside);
  return failure;
}

std::optional<bool> Session::findAnswer(const Dim &condition) {
  if (condition.isConstant())
    return condition == 1;
  for (const auto &[known, holds] : facts)
    if (known == condition) {
      ++answersGiven;
      return holds;
    }
  return std::nullopt;
}
