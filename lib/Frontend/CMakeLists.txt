add_subdirectory(Lang)
add_subdirectory(ONNX)
