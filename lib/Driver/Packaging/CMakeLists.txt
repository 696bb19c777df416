find_package(LLD REQUIRED CONFIG HINTS "${LLVM_LIBRARY_DIR}/cmake/lld")

dlc_library(DLCPackaging FOLDERS .
  LINK DLCLoader DLCTargetCommon
       # As files, since their targets would bring the shared LLVM along.
       "$<TARGET_FILE:lldELF>" "$<TARGET_FILE:lldCommon>" "${DLC_ZLIB}" "${DLC_ZSTD}")
add_dependencies(DLCPackaging dlc-runtime-object)

set(folder "${PROJECT_BINARY_DIR}/runtime")
set(header "${PROJECT_SOURCE_DIR}/runtime/include/dlc/Runtime/API.h")
set(objects CPU CUDA Arm StatefulCPU StatefulArm)
list(TRANSFORM objects REPLACE "(.+)" "${folder}/Runtime\\1.o")
set_source_files_properties(Embedded.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_RUNTIME_FOLDER=\"${folder}\";DLC_API_HEADER=\"${header}\""
  OBJECT_DEPENDS "${objects};${header}")
