# The runtime is built twice: as the object file that goes into every compiled
# model, and as an ordinary library for its unit tests.

find_package(FlatBuffers REQUIRED CONFIG NAMES FlatBuffers flatbuffers)
find_program(DLC_CLANG clang++ PATHS "${LLVM_TOOLS_BINARY_DIR}" NO_DEFAULT_PATH
             REQUIRED)

set(generated "${PROJECT_BINARY_DIR}/include/dlc/Runtime")
set(schema "${CMAKE_CURRENT_SOURCE_DIR}/include/dlc/Runtime/Manifest.fbs")
add_custom_command(OUTPUT "${generated}/Manifest_generated.h"
  COMMAND flatbuffers::flatc --cpp -o "${generated}" "${schema}"
  DEPENDS "${schema}")
add_custom_target(dlc-manifest-header DEPENDS "${generated}/Manifest_generated.h")
add_dependencies(dlc-generated-headers dlc-manifest-header)

set(sources API Buffer CpuCount CpuFeatures NarrowFloats ProgramABI ThreadPool)
set(flags -fno-exceptions -fno-rtti -fno-threadsafe-statics -Wall -Wextra
          -Wno-missing-field-initializers)

foreach(source IN LISTS sources)
  add_custom_command(OUTPUT ${source}.bc
    COMMAND "${DLC_CLANG}" -c -emit-llvm -std=c++20 -O2 -DNDEBUG -march=x86-64
            -fPIC -fno-stack-protector -U_FORTIFY_SOURCE ${flags}
            -Werror=global-constructors
            -I "${CMAKE_CURRENT_SOURCE_DIR}/include"
            -isystem "${PROJECT_BINARY_DIR}/include" -MD -MF ${source}.d
            "${CMAKE_CURRENT_SOURCE_DIR}/lib/${source}.cpp" -o ${source}.bc
    DEPENDS lib/${source}.cpp dlc-manifest-header
    DEPFILE ${source}.d)
  list(APPEND modules ${source}.bc)
endforeach()
add_custom_command(OUTPUT Runtime.o
  COMMAND llvm-link ${modules} -o Runtime.bc
  COMMAND "${DLC_CLANG}" -c -O2 -fPIC Runtime.bc -o Runtime.o
  DEPENDS ${modules})
add_custom_target(dlc-runtime-object DEPENDS Runtime.o)

list(TRANSFORM sources REPLACE "(.+)" "lib/\\1.cpp")
add_library(DLCRuntime STATIC ${sources})
target_compile_options(DLCRuntime PRIVATE ${flags})
target_include_directories(DLCRuntime INTERFACE lib)
add_dependencies(DLCRuntime dlc-manifest-header)
