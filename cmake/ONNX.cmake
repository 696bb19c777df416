# Builds ONNX's C++ library, as the target `onnx`, from its pinned source
# release: distributions ship versions that are too old.

set(DLC_ONNX_SOURCE_DIR "" CACHE PATH
    "An unpacked source release of ONNX, to use instead of downloading one")

function(dlc_add_onnx)
  set(source "${DLC_ONNX_SOURCE_DIR}")
  if(NOT source)
    set(downloads "${PROJECT_BINARY_DIR}/third_party")
    set(source "${downloads}/onnx-1.24.0")
    if(NOT EXISTS "${source}/CMakeLists.txt")
      message(STATUS "Downloading the source of ONNX")
      execute_process(
        COMMAND "${Python_EXECUTABLE}" -m pip download --quiet --no-deps
                --no-binary onnx --dest "${downloads}"
                --requirement "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/onnx-source.txt"
        COMMAND_ERROR_IS_FATAL ANY)
      file(ARCHIVE_EXTRACT INPUT "${source}.tar.gz" DESTINATION "${downloads}")
    endif()
  endif()

  set(ONNX_INSTALL OFF)
  set(ONNX_USE_PROTOBUF_SHARED_LIBS ON)
  set(Python3_EXECUTABLE "${Python_EXECUTABLE}")
  set(CMAKE_CXX_STANDARD 17)
  # Nearly all of it runs once, to register schemas; optimising that harder
  # costs minutes of build time and gains nothing.
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
  add_subdirectory("${source}" "${PROJECT_BINARY_DIR}/third_party/onnx"
                   EXCLUDE_FROM_ALL SYSTEM)
  target_compile_definitions(onnx PRIVATE __ONNX_NO_DOC_STRINGS)
endfunction()

dlc_add_onnx()
