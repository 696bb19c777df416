dlc_library(DLCGraph
  IR/BuildControlFlow.cpp
  IR/BuildConversions.cpp
  IR/Constants.cpp
  IR/ControlOps.cpp
  IR/ElementOps.cpp
  IR/GraphBuilder.cpp
  IR/GraphDialect.cpp
  IR/MovementOps.cpp
  IR/Random.cpp
  IR/ReductionOps.cpp
  LINK DLCSupport)

add_subdirectory(Evaluator)

dlc_library(DLCGraphTransforms
  Transforms/ElideRoundings.cpp
  Transforms/FoldConstants.cpp
  Transforms/FoldScales.cpp
  Transforms/PropagateLayout.cpp
  Transforms/Raise.cpp
  Transforms/SetPrecision.cpp
  Transforms/Simplify.cpp
  Transforms/SplitSums.cpp
  LINK DLCEvaluator DLCGraph)

dlc_library(DLCGraphTraining
  Training/AddLoss.cpp
  Training/AddUpdates.cpp
  Training/Backward.cpp
  Training/Differentiate.cpp
  Training/ElementGradients.cpp
  Training/FiniteCheck.cpp
  Training/Functions.cpp
  Training/GuardUpdates.cpp
  Training/LayOutVariables.cpp
  Training/Logits.cpp
  Training/LoopGradients.cpp
  Training/MovementGradients.cpp
  Training/ReductionGradients.cpp
  Training/Updater.cpp
  Training/WindowGradients.cpp
  LINK DLCGraph)
