cmake_minimum_required(VERSION 3.26...3.31)
include(cmake/Requirements.cmake)
project(dlc VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

option(DLC_ASSERTIONS "Keep assertions in optimised builds" OFF)
option(DLC_TESTS "Build the tools and programs that tests need" ON)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
find_package(MLIR 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)

include(cmake/ONNX.cmake)
include(cmake/AddDLC.cmake)

configure_file(include/dlc/Version.h.in include/dlc/Version.h)

add_subdirectory(include/dlc)
add_subdirectory(runtime)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(python)
include(cmake/Install.cmake)
if(DLC_TESTS)
  enable_testing()
  include(cmake/CPrograms.cmake)
  add_subdirectory(test)
endif()
