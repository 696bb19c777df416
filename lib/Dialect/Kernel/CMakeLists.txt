dlc_library(DLCKernel
  IR/KernelDialect.cpp
  IR/KernelOps.cpp
  IR/Nests.cpp
  Analysis/Contraction.cpp
  Analysis/Work.cpp
  LINK DLCSym)

dlc_library(DLCKernelTransforms
  Transforms/BlockSums.cpp
  Transforms/NormalizeContractions.cpp
  Transforms/SimplifyLoops.cpp
  LINK DLCKernel)
