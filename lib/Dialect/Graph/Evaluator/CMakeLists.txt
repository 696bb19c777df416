dlc_library(DLCEvaluator
  Blocks.cpp
  Elementwise.cpp
  Evaluator.cpp
  Formulas.cpp
  Movement.cpp
  Reductions.cpp
  SizeEvaluator.cpp
  Tensor.cpp
  LINK DLCGraphBuilder)
