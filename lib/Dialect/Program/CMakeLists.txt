dlc_library(DLCProgram
  IR/Launches.cpp
  IR/ProgramDialect.cpp
  Analysis/FoldEvaluator.cpp
  LINK DLCGraph DLCKernel)

dlc_library(DLCProgramTransforms
  Transforms/DemoteBuffers.cpp
  Transforms/FuseConsumers.cpp
  Transforms/HoistParameters.cpp
  Transforms/MergeKernels.cpp
  Transforms/NameSums.cpp
  Transforms/PackOperands.cpp
  Transforms/PlanMemory.cpp
  Transforms/SplitReduction.cpp
  LINK DLCProgram)
