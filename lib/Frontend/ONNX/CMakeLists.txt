dlc_library(DLCONNXImport
  Import.cpp
  ModelFile.cpp
  Node.cpp
  Operators.cpp
  Signature.cpp
  Tensors.cpp
  Rules/Activations.cpp
  Rules/Arithmetic.cpp
  Rules/Contractions.cpp
  Rules/Indexing.cpp
  Rules/Normalizations.cpp
  Rules/Recurrent.cpp
  Rules/Reductions.cpp
  Rules/Resize.cpp
  Rules/Shapes.cpp
  Rules/Slicing.cpp
  Rules/Windows.cpp
  LINK DLCEvaluator)
target_link_libraries(DLCONNXImport PRIVATE onnx)
