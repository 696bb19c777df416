dlc_library(DLCTargetCUDA
  GPU.cpp
  Transforms/SplitK.cpp
  Schedule/Planning.cpp
  Schedule/ScheduleContractions.cpp
  Schedule/ScheduleLoops.cpp
  CodeGen/Attention.cpp
  CodeGen/BlockTile.cpp
  CodeGen/LoopEmitter.cpp
  CodeGen/LoopMemory.cpp
  CodeGen/LowerKernels.cpp
  CodeGen/SharedTile.cpp
  CodeGen/Thread.cpp
  CodeGen/WarpTile.cpp
  LINK DLCTargetCommon)

add_dependencies(DLCTargetCUDA dlc-runtime-object)
set(library "${PROJECT_BINARY_DIR}/runtime/DeviceLibrary.bc")
set_source_files_properties(GPU.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_DEVICE_LIBRARY=\"${library}\""
  OBJECT_DEPENDS "${library}")
