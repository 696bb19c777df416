add_subdirectory(ONNX)
