dlc_library(DLCTargetCUDA FOLDERS . IR Transforms Schedule CodeGen
  LINK DLCKernelTransforms DLCProgramTransforms DLCTargetCommon)

add_dependencies(DLCTargetCUDA dlc-runtime-object)
set(library "${PROJECT_BINARY_DIR}/runtime/DeviceLibrary.bc")
set_source_files_properties(CodeGen/PTX.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_DEVICE_LIBRARY=\"${library}\""
  OBJECT_DEPENDS "${library}")
