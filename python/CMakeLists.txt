find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind REQUIRED CONFIG)

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS Bindings.cpp Sequence.cpp Session.cpp)
target_link_libraries(_native PRIVATE DLCFormats DLCLoader)
target_compile_options(_native PRIVATE -Wall -Wextra)

if(SKBUILD)
  return()
endif()

# With links to its other files, this folder of the build tree holds the whole
# package.
set(package "${CMAKE_CURRENT_BINARY_DIR}/dlc")
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(CREATE_LINK "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${package}/bin" SYMBOLIC)
file(GLOB sources CONFIGURE_DEPENDS dlc/*.py dlc/*.pyi dlc/py.typed dlc/ort dlc/train)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK "${source}" "${package}/${name}" SYMBOLIC)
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
