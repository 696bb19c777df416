dlc_library(DLCGraphToKernel FOLDERS GraphToKernel
  LINK DLCGraphBuilder DLCProgram)

dlc_library(DLCProgramToLLVM FOLDERS ProgramToLLVM
  LINK DLCTargetCommon)
