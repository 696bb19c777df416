dlc_library(DLCONNXExport FOLDERS .
  LINK DLCGraph)
target_link_libraries(DLCONNXExport PRIVATE onnx)
