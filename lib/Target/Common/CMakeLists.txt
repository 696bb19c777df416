dlc_library(DLCTargetCommon FOLDERS . Math
  LINK DLCProgram)
