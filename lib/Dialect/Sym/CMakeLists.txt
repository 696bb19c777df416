dlc_library(DLCSym FOLDERS IR
  LINK DLCSupport)
