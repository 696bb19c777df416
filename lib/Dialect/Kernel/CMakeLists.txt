dlc_library(DLCKernel FOLDERS IR Analysis
  LINK DLCSym)

dlc_library(DLCKernelTransforms FOLDERS Transforms
  LINK DLCKernel)
