dlc_library(DLCProgram
  IR/Launches.cpp
  IR/ProgramDialect.cpp
  LINK DLCGraph DLCKernel)

dlc_library(DLCProgramTransforms
  Transforms/DemoteBuffers.cpp
  Transforms/FuseConsumers.cpp
  Transforms/FuseStages.cpp
  Transforms/HoistParameters.cpp
  Transforms/MergeKernels.cpp
  Transforms/PackOperands.cpp
  Transforms/PlanMemory.cpp
  LINK DLCProgram)
