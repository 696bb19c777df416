dlc_library(DLCTargetCUDA
  Attention.cpp
  Contraction.cpp
  FillCard.cpp
  GPU.cpp
  LoopEmitter.cpp
  LoopMemory.cpp
  LowerKernels.cpp
  NarrowBuffers.cpp
  Planning.cpp
  ScheduleContractions.cpp
  ScheduleLoops.cpp
  SharedTile.cpp
  Thread.cpp
  WarpTile.cpp
  LINK DLCProgramToLLVM)

add_dependencies(DLCTargetCUDA dlc-runtime-object)
set(library "${PROJECT_BINARY_DIR}/runtime/DeviceLibrary.bc")
set_source_files_properties(GPU.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_DEVICE_LIBRARY=\"${library}\""
  OBJECT_DEPENDS "${library}")
