dlc_library(DLCLanguage FOLDERS . Syntax Sema Lowering Weights
  LINK DLCEvaluator DLCONNXImport)

set(folder "${CMAKE_CURRENT_SOURCE_DIR}/library")
set_source_files_properties(Sema/Program.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_LIBRARY_FOLDER=\"${folder}\""
  OBJECT_DEPENDS "${folder}/core.dl;${folder}/functional.dl;${folder}/nn.dl")

set(folder "${CMAKE_CURRENT_SOURCE_DIR}/architectures")
file(GLOB architectures "${folder}/*.dl")
set_source_files_properties(Sema/Architectures.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_ARCHITECTURE_FOLDER=\"${folder}\""
  OBJECT_DEPENDS "${architectures}")
