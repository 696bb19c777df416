// What the functions of a program share while they are lowered.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_SESSION_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_SESSION_H

#include "LayerTable.h"
#include "Object.h"
#include "Sema/Program.h"
#include "dlc/Frontend/Options.h"
#include "llvm/ADT/SetVector.h"

#include <deque>

namespace dlc::lang {

/// Ends all lowering, once a limit has been reported.
struct Exhausted : std::exception {};

inline constexpr int64_t maxListLength = 1 << 20;

struct Session {
  Scope &addScope(Scope *parent) { return scopes.emplace_back(parent); }

  Sources &sources;
  const ImportOptions &options;
  /// Holds the tensors of models and of top-level statements. They are
  /// evaluated when a function needs them, and this never runs.
  mlir::func::FuncOp setUp;

  std::deque<Scope> scopes;
  std::deque<Weight> weights;
  Scope *prelude = nullptr;
  std::map<const File *, Scope *> modules;

  /// That of the last file of weights, and how many weights it was loaded for.
  llvm::StringMap<std::string> metadata;
  size_t loadedWeights = 0;

  /// What options can name.
  llvm::SetVector<StringRef> inputNames, dimensionNames;

  /// What MLIR's last diagnostic said.
  std::string diagnostic;
  /// The expressions evaluated so far.
  int64_t steps = 0;
  /// The random tensors of setting up so far.
  int64_t draws = 0;
  /// And not by line, for a program that the user did not write.
  bool namesNodesByLayer = false;
  /// Null unless it is asked for.
  LayerTable *table = nullptr;
};

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_SESSION_H
