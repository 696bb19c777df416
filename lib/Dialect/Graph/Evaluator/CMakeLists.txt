dlc_library(DLCEvaluator
  Elementwise.cpp
  Evaluator.cpp
  Movement.cpp
  Reductions.cpp
  Tensor.cpp
  LINK DLCGraph)
