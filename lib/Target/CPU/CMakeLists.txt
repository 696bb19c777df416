dlc_library(DLCTargetCPU
  Processor.cpp
  Transforms/Winograd.cpp
  Transforms/WinogradGuards.cpp
  Transforms/WinogradTransforms.cpp
  Schedule/CostModel.cpp
  Schedule/RegisterTile.cpp
  Schedule/Retarget.cpp
  Schedule/ScheduleContractions.cpp
  Schedule/ScheduleLoops.cpp
  CodeGen/ContractionEmitter.cpp
  CodeGen/ExpandMath.cpp
  CodeGen/LowerKernels.cpp
  CodeGen/TileEmitter.cpp
  CodeGen/TileLoops.cpp
  CodeGen/TileMemory.cpp
  LINK DLCTargetCommon)
