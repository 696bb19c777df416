dlc_library(DLCGraphToKernel FOLDERS GraphToKernel
  LINK DLCGraphTransforms DLCProgram)

dlc_library(DLCProgramToLLVM FOLDERS ProgramToLLVM
  LINK DLCTargetCommon)
