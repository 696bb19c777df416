dlc_library(DLCTargetCPU FOLDERS . IR Transforms Schedule CodeGen
  LINK DLCKernelTransforms DLCProgramTransforms DLCTargetCommon)
