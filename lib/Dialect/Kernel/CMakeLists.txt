dlc_library(DLCKernel
  IR/KernelDialect.cpp
  IR/KernelOps.cpp
  IR/Nests.cpp
  IR/Work.cpp
  LINK DLCGraph)

dlc_library(DLCKernelTransforms
  Transforms/BlockSums.cpp
  Transforms/FormulaEmitter.cpp
  Transforms/SimplifyLoops.cpp
  LINK DLCKernel)
