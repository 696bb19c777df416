dlc_tool(dlc STATIC
  Bench.cpp
  Calibrate.cpp
  Compile.cpp
  Inputs.cpp
  Main.cpp
  Progress.cpp
  Run.cpp
  Train.cpp
  Verify.cpp
  Formats/Npy.cpp
  Formats/Npz.cpp
  Formats/Tensor.cpp
  Formats/TensorProto.cpp
  Report/Plan.cpp
  Report/Profile.cpp
  Report/Report.cpp
  Report/Roofline.cpp
  LINK DLCCompiler DLCLoader DLCPackaging onnx_proto "${DLC_MINIZIP}")

set(style "${CMAKE_CURRENT_SOURCE_DIR}/Report/Report.css")
set_source_files_properties(Report/Report.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_REPORT_STYLE=\"${style}\"" OBJECT_DEPENDS "${style}")
