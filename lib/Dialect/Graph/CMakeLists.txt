dlc_library(DLCGraph FOLDERS IR
  LINK DLCSym)

dlc_library(DLCGraphBuilder FOLDERS Builder
  LINK DLCGraph)

add_subdirectory(Evaluator)

dlc_library(DLCGraphTransforms FOLDERS Transforms
  LINK DLCEvaluator)

dlc_library(DLCGraphAutodiff FOLDERS Autodiff
  LINK DLCGraphBuilder)

dlc_library(DLCGraphTraining FOLDERS Training
  LINK DLCGraphAutodiff)

dlc_library(DLCGraphQuantization FOLDERS Quantization
  LINK DLCEvaluator DLCGraphBuilder)
