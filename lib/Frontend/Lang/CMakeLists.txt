dlc_library(DLCLanguage
  Branches.cpp
  Calls.cpp
  Checker.cpp
  Contraction.cpp
  Conversions.cpp
  Emitter.cpp
  Expressions.cpp
  Folding.cpp
  Import.cpp
  ImportedLayer.cpp
  IndexNotation.cpp
  LayerTable.cpp
  Lexer.cpp
  Loops.cpp
  Object.cpp
  Operators.cpp
  Parser.cpp
  Primitives.cpp
  Program.cpp
  RangeInference.cpp
  Sources.cpp
  Statements.cpp
  Subscripts.cpp
  TrainBlock.cpp
  Types.cpp
  WeightFile.cpp
  Weights.cpp
  LINK DLCEvaluator DLCONNXImport)

set(folder "${CMAKE_CURRENT_SOURCE_DIR}/library")
set_source_files_properties(Program.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_LIBRARY_FOLDER=\"${folder}\""
  OBJECT_DEPENDS "${folder}/core.dl;${folder}/functional.dl;${folder}/nn.dl")
