# The project's C programs are built where they are run, against the models that
# they use. Compiling them here too gives clang-tidy and editors their commands.

set(folder "${PROJECT_BINARY_DIR}/model-headers")
set(header "${PROJECT_SOURCE_DIR}/runtime/include/dlc/Runtime/API.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
file(READ "${header}" api)
foreach(name IN ITEMS digits distances m model pair resnet18 trainer)
  string(REPLACE dlc_model_ ${name}_ text "${api}")
  file(GENERATE OUTPUT "${folder}/${name}.h" CONTENT "${text}")
endforeach()

add_library(DLCCPrograms OBJECT
  benchmarks/peak.c examples/digits/classify.c examples/digits/finetune.c
  examples/resnet/classify.c examples/threads/threads.cpp python/tests/c_api.c
  python/tests/embedding.cpp python/tests/runner.c python/tests/stress.cpp
  python/tests/training.c)
target_include_directories(DLCCPrograms PRIVATE "${folder}")
target_compile_options(DLCCPrograms PRIVATE -O0 -Wall -Wextra -Wno-missing-field-initializers
                       -march=x86-64-v3)
