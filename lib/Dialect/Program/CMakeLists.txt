dlc_library(DLCProgram FOLDERS IR Analysis
  LINK DLCGraph DLCKernel)

dlc_library(DLCProgramTransforms FOLDERS Transforms
  LINK DLCProgram)
