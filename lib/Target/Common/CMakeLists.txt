dlc_library(DLCTargetCommon
  DotStep.cpp
  FormulaEmitter.cpp
  Host.cpp
  RuntimeCalls.cpp
  LINK DLCProgram)
