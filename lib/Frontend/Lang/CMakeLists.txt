dlc_library(DLCLanguage
  Import.cpp
  Syntax/Lexer.cpp
  Syntax/Parser.cpp
  Syntax/Sources.cpp
  Sema/Checker.cpp
  Sema/Program.cpp
  Lowering/Branches.cpp
  Lowering/Calls.cpp
  Lowering/Contraction.cpp
  Lowering/Conversions.cpp
  Lowering/Emitter.cpp
  Lowering/Expressions.cpp
  Lowering/IndexNotation.cpp
  Lowering/LayerTable.cpp
  Lowering/Loops.cpp
  Lowering/Object.cpp
  Lowering/Operators.cpp
  Lowering/Primitives.cpp
  Lowering/RangeInference.cpp
  Lowering/Statements.cpp
  Lowering/Subscripts.cpp
  Lowering/TrainBlock.cpp
  Lowering/Types.cpp
  Weights/Folding.cpp
  Weights/ImportedLayer.cpp
  Weights/WeightFile.cpp
  Weights/Weights.cpp
  LINK DLCEvaluator DLCONNXImport)

set(folder "${CMAKE_CURRENT_SOURCE_DIR}/library")
set_source_files_properties(Sema/Program.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_LIBRARY_FOLDER=\"${folder}\""
  OBJECT_DEPENDS "${folder}/core.dl;${folder}/functional.dl;${folder}/nn.dl")
