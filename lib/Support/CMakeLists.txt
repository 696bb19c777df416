dlc_library(DLCSupport FOLDERS .
  LINK DLCFormats)
