dlc_library(DLCGraphToKernel
  GraphToKernel/Anchors.cpp
  GraphToKernel/Attention.cpp
  GraphToKernel/FusionPlan.cpp
  GraphToKernel/GraphToKernel.cpp
  GraphToKernel/KernelBuilder.cpp
  GraphToKernel/ScalarFunctions.cpp
  GraphToKernel/Storage.cpp
  GraphToKernel/Views.cpp
  LINK DLCGraphBuilder DLCProgram)

dlc_library(DLCProgramToLLVM
  ProgramToLLVM/ConvertToLLVM.cpp
  ProgramToLLVM/HostEmitter.cpp
  ProgramToLLVM/HostFunction.cpp
  LINK DLCTargetCommon)
