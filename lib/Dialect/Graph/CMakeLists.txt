dlc_library(DLCGraph
  IR/Constants.cpp
  IR/ControlOps.cpp
  IR/ElementOps.cpp
  IR/GraphDialect.cpp
  IR/MovementOps.cpp
  IR/ReductionOps.cpp
  LINK DLCSym)

dlc_library(DLCGraphBuilder
  Builder/ControlFlow.cpp
  Builder/Conversions.cpp
  Builder/GraphBuilder.cpp
  Builder/Random.cpp
  LINK DLCGraph)

add_subdirectory(Evaluator)

dlc_library(DLCGraphTransforms
  Transforms/AssumeSizes.cpp
  Transforms/ElideRoundings.cpp
  Transforms/FoldConstants.cpp
  Transforms/FoldScales.cpp
  Transforms/GuardUpdates.cpp
  Transforms/PropagateLayout.cpp
  Transforms/Raise.cpp
  Transforms/SetPrecision.cpp
  Transforms/Simplify.cpp
  LINK DLCEvaluator)

dlc_library(DLCGraphAutodiff
  Autodiff/Backward.cpp
  Autodiff/Differentiate.cpp
  Autodiff/ElementGradients.cpp
  Autodiff/LayOutVariables.cpp
  Autodiff/LoopGradients.cpp
  Autodiff/MovementGradients.cpp
  Autodiff/ReductionGradients.cpp
  Autodiff/WindowGradients.cpp
  LINK DLCGraphBuilder)

dlc_library(DLCGraphTraining
  Training/AddLoss.cpp
  Training/AddUpdates.cpp
  Training/FiniteCheck.cpp
  Training/Functions.cpp
  Training/Logits.cpp
  Training/Updater.cpp
  LINK DLCGraphAutodiff)
