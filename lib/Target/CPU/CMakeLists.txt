dlc_library(DLCTargetCPU FOLDERS . IR Transforms Winograd Schedule CodeGen
  LINK DLCGraphTransforms DLCKernelTransforms DLCProgramTransforms DLCTargetCommon)
