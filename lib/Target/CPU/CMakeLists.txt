dlc_library(DLCTargetCPU FOLDERS . IR Transforms Schedule CodeGen
  LINK DLCGraphTransforms DLCKernelTransforms DLCProgramTransforms DLCTargetCommon)
