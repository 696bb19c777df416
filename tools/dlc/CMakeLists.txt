dlc_tool(dlc
  Bench.cpp
  Compile.cpp
  Main.cpp
  Npy.cpp
  Profile.cpp
  Roofline.cpp
  Run.cpp
  Tensor.cpp
  TensorProto.cpp
  Train.cpp
  LINK DLCCompiler DLCLoader DLCPackaging onnx_proto)
