find_package(LLD REQUIRED CONFIG HINTS "${LLVM_LIBRARY_DIR}/cmake/lld")

dlc_library(DLCPackaging
  Embedded.cpp
  Header.cpp
  Library.cpp
  Link.cpp
  Manifest.cpp
  Runtime.cpp
  Weights.cpp
  LINK DLCLoader DLCSupport lldELF lldCommon)
add_dependencies(DLCPackaging dlc-runtime-object)

set(object "${PROJECT_BINARY_DIR}/runtime/Runtime.o")
set(header "${PROJECT_SOURCE_DIR}/runtime/include/dlc/Runtime/API.h")
set_source_files_properties(Embedded.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_RUNTIME_OBJECT=\"${object}\";DLC_API_HEADER=\"${header}\""
  OBJECT_DEPENDS "${object};${header}")
