dlc_library(DLCEvaluator FOLDERS .
  LINK DLCGraphBuilder)
