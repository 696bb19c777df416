dlc_library(DLCTargetCommon
  FormulaEmitter.cpp
  RuntimeCalls.cpp
  LINK DLCProgram)
