dlc_library(DLCTargetCPU
  ContractionEmitter.cpp
  CostModel.cpp
  ExpandMath.cpp
  LowerKernels.cpp
  NarrowSchedules.cpp
  Processor.cpp
  RegisterTile.cpp
  ScheduleContractions.cpp
  ScheduleLoops.cpp
  TileEmitter.cpp
  TileLoops.cpp
  TileMemory.cpp
  Winograd.cpp
  WinogradGuards.cpp
  WinogradTransforms.cpp
  LINK DLCProgramToLLVM)
