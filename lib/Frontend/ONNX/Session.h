// What the nodes of a model share while it is imported.

#ifndef DLC_LIB_FRONTEND_ONNX_SESSION_H
#define DLC_LIB_FRONTEND_ONNX_SESSION_H

#include "Refusal.h"
#include "dlc/Dialect/Graph/Builder/GraphBuilder.h"
#include "dlc/Dialect/Graph/Evaluator/SizeEvaluator.h"
#include "llvm/ADT/MapVector.h"

namespace dlc::onnx_import {

class TensorReader;

/// Conditions that are 0 or 1, and whether they hold.
using Facts = SmallVector<std::pair<Dim, bool>>;

/// Thrown by a rule that must know a condition. See Cases.h.
struct Undecided : std::exception {
  explicit Undecided(Dim condition) : condition(std::move(condition)) {}
  Dim condition;
};

struct Failure {
  Location location;
  std::string message;
};

struct Session {
  /// If `work` is refused, takes back what it built and reports nothing.
  std::optional<Failure> attempt(function_ref<void()> work);
  /// Whether a condition holds, if that is known.
  std::optional<bool> findAnswer(const Dim &condition);

  graph::GraphBuilder &b;
  TensorReader &tensors;
  graph::SizeEvaluator sizes;
  bool isTrainable = false;
  /// Whether the model has other nodes for training than for inference.
  bool hasOwnForms = false;
  /// What each variable is to become, as far as the nodes so far say.
  llvm::MapVector<Value, Value> assigned;
  /// Those of the case that is being imported, and how often one was used.
  Facts facts;
  int64_t answersGiven = 0;
};

} // namespace dlc::onnx_import

#endif // DLC_LIB_FRONTEND_ONNX_SESSION_H
