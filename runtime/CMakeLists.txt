# The runtime is built twice: as the object file, for each target, that goes into
# a compiled model, and as an ordinary library for its unit tests.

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

set(common API Buffer Checkpoints Parameters ProgramABI Safetensors Signature
           TensorFile Training Variables)
set(CPU CPU/Context CPU/CpuCount CPU/CpuFeatures CPU/NarrowFloats CPU/ThreadPool)
set(CUDA CUDA/Context CUDA/Device CUDA/Launcher CUDA/Session)
set(device Math Sort)
set(flags -fno-exceptions -fno-rtti -fno-threadsafe-statics -Wall -Wextra
          -Wno-missing-field-initializers)

# Compiles each `folder/SOURCE.cpp` to `SOURCE.bc`.
function(dlc_bitcode folder sources)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH parent)
    file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${parent}")
    add_custom_command(OUTPUT ${source}.bc
      COMMAND "${DLC_CLANG}" -c -emit-llvm -std=c++20 -O2 -DNDEBUG ${flags} ${ARGN}
              -Werror=global-constructors
              -iquote "${CMAKE_CURRENT_SOURCE_DIR}/lib"
              -I "${CMAKE_CURRENT_SOURCE_DIR}/include"
              -isystem "${PROJECT_BINARY_DIR}/include" -MD -MF ${source}.d
              "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/${source}.cpp" -o ${source}.bc
      DEPENDS ${folder}/${source}.cpp dlc-manifest-header
      DEPFILE ${source}.d)
  endforeach()
endfunction()

dlc_bitcode(lib "${common};${CPU};${CUDA}"
  -march=x86-64 -fPIC -fno-stack-protector -U_FORTIFY_SOURCE)
foreach(target IN ITEMS CPU CUDA)
  set(modules ${common} ${${target}})
  list(TRANSFORM modules APPEND .bc)
  add_custom_command(OUTPUT Runtime${target}.o
    COMMAND llvm-link ${modules} -o Runtime${target}.bc
    COMMAND "${DLC_CLANG}" -c -O2 -fPIC Runtime${target}.bc -o Runtime${target}.o
    DEPENDS ${modules})
endforeach()

# What kernels on a GPU call. It is linked into them as bitcode.
set(device_flags --target=nvptx64-nvidia-cuda -march=sm_80 -ffreestanding
                 "SHELL:-Xclang -target-feature" "SHELL:-Xclang +ptx70"
                 -ffp-contract=off -fno-math-errno)
string(REPLACE "SHELL:-Xclang " "-Xclang;" plain_flags "${device_flags}")
dlc_bitcode(device "${device}" ${plain_flags})
list(TRANSFORM device APPEND .bc OUTPUT_VARIABLE modules)
add_custom_command(OUTPUT DeviceLibrary.bc
  COMMAND llvm-link ${modules} -o DeviceLibrary.bc DEPENDS ${modules})
add_custom_target(dlc-runtime-object DEPENDS RuntimeCPU.o RuntimeCUDA.o DeviceLibrary.bc)

# dlc_runtime_library(name kind folder source...)
function(dlc_runtime_library name kind folder)
  list(TRANSFORM ARGN REPLACE "(.+)" "${folder}/\\1.cpp")
  add_library(${name} ${kind} ${ARGN})
  target_compile_options(${name} PRIVATE ${flags})
  target_include_directories(${name} PUBLIC lib)
  add_dependencies(${name} dlc-manifest-header)
endfunction()

dlc_runtime_library(DLCRuntime STATIC lib ${common} ${CPU})
# These two only give clang-tidy and editors their commands.
dlc_runtime_library(DLCRuntimeCUDA OBJECT lib ${CUDA})
dlc_runtime_library(DLCDevice OBJECT device ${device})
target_compile_options(DLCDevice PRIVATE ${device_flags})
