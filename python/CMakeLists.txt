find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind REQUIRED CONFIG)

# Beside LLVM's headers is libc++'s cxxabi.h, which would hide the C++ library's own.
get_directory_property(folders INCLUDE_DIRECTORIES)
list(REMOVE_ITEM folders ${LLVM_INCLUDE_DIRS})
set_directory_properties(PROPERTIES INCLUDE_DIRECTORIES "${folders}")

# In a wheel for Python 3.12 or later, it has the stable ABI.
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
                    Bindings.cpp Sequence.cpp Session.cpp)
target_link_libraries(_native PRIVATE DLCFormats DLCLoader)
target_compile_options(_native PRIVATE -Wall -Wextra)

if(SKBUILD)
  return()
endif()

# With links to their other files, these folders of the build tree hold the whole
# packages.
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY dlc_runtime)
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/dlc" "${CMAKE_CURRENT_BINARY_DIR}/dlc_runtime")
file(CREATE_LINK "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${CMAKE_CURRENT_BINARY_DIR}/dlc/bin" SYMBOLIC)
file(GLOB sources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS
     dlc*/*.py dlc*/*.pyi dlc*/py.typed dlc/ort dlc/train)
foreach(source IN LISTS sources)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${source}" "${CMAKE_CURRENT_BINARY_DIR}/${source}"
       SYMBOLIC)
endforeach()

# As in the wheel, so that torch.compile finds its back end.
set(info "${CMAKE_CURRENT_BINARY_DIR}/dlc-${PROJECT_VERSION}.dist-info")
file(WRITE "${info}/METADATA" "Name: dlc\nVersion: ${PROJECT_VERSION}\n")
file(WRITE "${info}/entry_points.txt"
  "[torch_dynamo_backends]\ndlc = dlc._dynamo:compile_graph\n")

# What `dlc train`, `dlc predict` and `dlc generate` hand over to.
file(GENERATE OUTPUT "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/dlc-python"
  CONTENT "#!${Python_EXECUTABLE}
import sys
sys.path.insert(0, '${CMAKE_CURRENT_BINARY_DIR}')
from dlc._cli import main
main()
"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE WORLD_READ WORLD_EXECUTE
                   GROUP_READ GROUP_EXECUTE)
