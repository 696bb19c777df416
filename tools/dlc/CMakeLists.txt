dlc_tool(dlc STATIC
  Bench.cpp
  Compile.cpp
  Inputs.cpp
  Main.cpp
  Npy.cpp
  Plan.cpp
  Profile.cpp
  Progress.cpp
  Report.cpp
  Roofline.cpp
  Run.cpp
  Tensor.cpp
  TensorProto.cpp
  Train.cpp
  Verify.cpp
  LINK DLCCompiler DLCLoader DLCPackaging onnx_proto)

set(style "${CMAKE_CURRENT_SOURCE_DIR}/Report.css")
set_source_files_properties(Report.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_REPORT_STYLE=\"${style}\"" OBJECT_DEPENDS "${style}")
