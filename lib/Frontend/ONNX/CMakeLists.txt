dlc_library(DLCONNXImport FOLDERS . Rules
  LINK DLCEvaluator)
target_link_libraries(DLCONNXImport PRIVATE onnx)
