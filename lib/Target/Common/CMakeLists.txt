dlc_library(DLCTargetCommon FOLDERS .
  LINK DLCProgram)
