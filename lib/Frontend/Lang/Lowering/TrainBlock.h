// Evaluates the settings of a `train` block.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_TRAINBLOCK_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_TRAINBLOCK_H

#include "Interpreter.h"

namespace dlc::lang {

struct TrainBlock {
  TrainBlock() = default;
  TrainBlock(Interpreter &interpreter, const Train &train, Scope *file,
             Scope *model);

  TrainingConfig config;
  /// Unless it is built in.
  std::optional<Callable> loss;
  Place lossPlace;
};

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_TRAINBLOCK_H
