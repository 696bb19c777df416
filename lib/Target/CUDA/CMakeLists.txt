dlc_library(DLCTargetCUDA
  Backend.cpp
  IR/CUDADialect.cpp
  Transforms/AttachTarget.cpp
  Transforms/SplitK.cpp
  Schedule/Planning.cpp
  Schedule/ScheduleContractions.cpp
  Schedule/ScheduleLoops.cpp
  CodeGen/Attention.cpp
  CodeGen/BlockTile.cpp
  CodeGen/LoopEmitter.cpp
  CodeGen/LoopMemory.cpp
  CodeGen/LowerKernels.cpp
  CodeGen/PTX.cpp
  CodeGen/SharedTile.cpp
  CodeGen/Thread.cpp
  CodeGen/WarpTile.cpp
  LINK DLCKernelTransforms DLCProgramTransforms DLCTargetCommon)

add_dependencies(DLCTargetCUDA dlc-runtime-object)
set(library "${PROJECT_BINARY_DIR}/runtime/DeviceLibrary.bc")
set_source_files_properties(CodeGen/PTX.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_DEVICE_LIBRARY=\"${library}\""
  OBJECT_DEPENDS "${library}")
