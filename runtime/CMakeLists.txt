# The runtime is built as what goes into a compiled model: an object file for
# Linux, and bitcode for each other platform. It is also built as an ordinary
# library for its unit tests.

find_program(DLC_CLANG clang++ PATHS "${LLVM_TOOLS_BINARY_DIR}" NO_DEFAULT_PATH
             REQUIRED)
find_package(FlatBuffers REQUIRED CONFIG NAMES FlatBuffers flatbuffers)

set(generated "${PROJECT_BINARY_DIR}/include/dlc/Runtime")
set(schema "${CMAKE_CURRENT_SOURCE_DIR}/include/dlc/Runtime/Manifest.fbs")
add_custom_command(OUTPUT "${generated}/Manifest_generated.h"
  COMMAND flatbuffers::flatc --cpp -o "${generated}" "${schema}"
  DEPENDS "${schema}")
add_custom_target(dlc-manifest-header DEPENDS "${generated}/Manifest_generated.h")
add_dependencies(dlc-generated-headers dlc-manifest-header)

set(core Core/API Core/Buffer Core/Print Core/ProgramABI Core/Signature Core/Training
         Core/Variables OS/SharedPool OS/ThreadPool)
set(files Core/Checkpoints Core/Parameters Core/TensorFile)
set(common ${core} ${files} OS/Linux/CpuCount OS/Linux/Files OS/Linux/System)
# Most models have no state, and would be a third larger with its code.
set(stateful Sequences/Decoding Sequences/Sampling Sequences/Sequence)
set(stateless Sequences/Stateless)
set(formats Draft SafetensorsReader SafetensorsWriter)
set(CPU CPU/Context CPU/Sort CPU/CpuFeatures)
set(Arm CPU/Context CPU/Sort CPU/ArmFeatures)
set(CUDA CUDA/Context CUDA/Device CUDA/Launcher CUDA/Session)
set(device Sort)
set(flags -fno-exceptions -fno-rtti -fno-threadsafe-statics -Wall -Wextra
          -Wno-missing-field-initializers)

# Compiles each `folder/SOURCE.cpp` to `output/SOURCE.bc`.
function(dlc_bitcode folder output sources)
  foreach(source IN LISTS sources)
    set(stem ${output}/${source})
    cmake_path(GET stem PARENT_PATH parent)
    file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${parent}")
    add_custom_command(OUTPUT ${stem}.bc
      COMMAND "${DLC_CLANG}" -c -emit-llvm -std=c++20 -O2 -DNDEBUG ${flags} ${ARGN}
              -Werror=global-constructors
              -iquote "${CMAKE_CURRENT_SOURCE_DIR}/lib"
              -I "${CMAKE_CURRENT_SOURCE_DIR}/include" -I "${PROJECT_SOURCE_DIR}/include"
              -isystem "${PROJECT_BINARY_DIR}/include" -MD -MF ${stem}.d
              "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/${source}.cpp" -o ${stem}.bc
      DEPENDS ${folder}/${source}.cpp dlc-manifest-header
      DEPFILE ${stem}.d)
  endforeach()
endfunction()

# dlc_runtime_object(name folder sources flag...) joins bitcode in `folder`.
function(dlc_runtime_object name folder sources)
  set(modules ${common} ${formats} ${sources})
  list(TRANSFORM modules REPLACE "(.+)" "${folder}/\\1.bc")
  add_custom_command(OUTPUT Runtime${name}.o
    COMMAND llvm-link ${modules} -o Runtime${name}.bc
    COMMAND "${DLC_CLANG}" -c -O2 -fPIC ${ARGN} Runtime${name}.bc -o Runtime${name}.o
    DEPENDS ${modules})
endfunction()

# One for models without state, and one for those with it. `target` is CPU or CUDA.
function(dlc_runtime_objects name folder target sources)
  dlc_runtime_object(${name} ${folder} "${sources};${stateless}" ${ARGN})
  dlc_runtime_object(Stateful${name} ${folder} "${sources};${stateful};${target}/StateMemory" ${ARGN})
endfunction()

set(hosted -fPIC -fno-stack-protector -U_FORTIFY_SOURCE)
set(arm --target=aarch64-linux-gnu -mno-outline-atomics)
set(x86_flags -march=x86-64 ${hosted})
set(arm_flags ${arm} ${hosted} -nostdinc++ -isystem "${DLC_ARM_CXX_HEADERS}"
              "-isystem${DLC_ARM_CXX_HEADERS}/aarch64-linux-gnu"
              -isystem/usr/aarch64-linux-gnu/include)
set(linux ${common} ${stateful} ${stateless} ${CUDA} CPU/StateMemory CUDA/StateMemory)
dlc_bitcode(lib x86 "${linux};${CPU}" ${x86_flags})
dlc_bitcode(lib arm "${linux};${Arm}" ${arm_flags})
foreach(architecture IN ITEMS x86 arm)
  dlc_bitcode(../lib/Formats ${architecture} "${formats}" ${${architecture}_flags})
endforeach()
dlc_runtime_objects(CPU x86 CPU "${CPU}")
dlc_runtime_objects(CUDA x86 CUDA "${CUDA}")
dlc_runtime_objects(Arm arm CPU "${Arm}" ${arm})
dlc_runtime_objects(ArmCUDA arm CUDA "${CUDA}" ${arm})

# dlc_runtime_bitcode(name sources formats flag...) is for a platform without an SDK.
function(dlc_runtime_bitcode name sources formats)
  set(libc "${CMAKE_CURRENT_SOURCE_DIR}/lib/OS/libc")
  set(own ${ARGN} -ffreestanding -fno-stack-protector -nostdlibinc -DFLATBUFFERS_LOCALE_INDEPENDENT=0
          "-I${libc}/config" "-isystem${DLC_LIBCXX_HEADERS}" "-isystem${libc}"
          "-isystem${libraries}")
  dlc_bitcode(lib ${name} "${sources}" ${own})
  dlc_bitcode(../lib/Formats ${name} "${formats}" ${own})
  set(modules ${sources} ${formats})
  list(TRANSFORM modules REPLACE "(.+)" "${name}/\\1.bc")
  add_custom_command(OUTPUT Runtime${name}.bc
    COMMAND llvm-link ${modules} -o Runtime${name}.bc DEPENDS ${modules})
endfunction()

# Their headers, without the rest of this system's.
set(libraries "${CMAKE_CURRENT_BINARY_DIR}/libraries")
file(MAKE_DIRECTORY "${libraries}")
file(CREATE_LINK /usr/include/flatbuffers "${libraries}/flatbuffers" SYMBOLIC)
file(CREATE_LINK "${DLC_STB_SPRINTF}" "${libraries}/stb_sprintf.h" SYMBOLIC)

set(whole ${core} ${files} ${stateful} CPU/Context CPU/Sort CPU/StateMemory)
set(safetensors SafetensorsReader SafetensorsWriter)
set(bare Bare/Library Bare/Run CPU/Sort)
dlc_runtime_bitcode(Windows "${whole};CPU/CpuFeatures;OS/Format;OS/Windows" "${safetensors}"
                    --target=x86_64-pc-windows-gnu)
dlc_runtime_bitcode(Apple "${whole};OS/Posix" "${safetensors}"
                    --target=arm64-apple-macos12 -mcpu=apple-a7)
dlc_runtime_bitcode(Android "${whole};CPU/ArmFeatures;OS/Posix" "${safetensors}"
                    --target=aarch64-linux-android24 -mno-outline-atomics -fPIC)
dlc_runtime_bitcode(Wasm "${core};${stateless};Core/NoFiles;CPU/Context;CPU/Sort;OS/Format;OS/Wasm" ""
                    --target=wasm32 -Os)
dlc_runtime_bitcode(CortexM "${bare}" "" --target=thumbv6m-none-eabi -Os)
dlc_runtime_bitcode(RISCV "${bare}" "" --target=riscv32-none-elf -march=rv32i -Os)

# What kernels on a GPU call. It is linked into them as bitcode.
set(device_flags --target=nvptx64-nvidia-cuda -march=sm_80 -ffreestanding
                 "SHELL:-Xclang -target-feature" "SHELL:-Xclang +ptx70")
string(REPLACE "SHELL:-Xclang " "-Xclang;" plain_flags "${device_flags}")
dlc_bitcode(device ptx "${device}" ${plain_flags})
list(TRANSFORM device REPLACE "(.+)" "ptx/\\1.bc" OUTPUT_VARIABLE modules)
add_custom_command(OUTPUT DeviceLibrary.bc
  COMMAND llvm-link ${modules} -o DeviceLibrary.bc DEPENDS ${modules})
add_custom_target(dlc-runtime-object
  DEPENDS RuntimeCPU.o RuntimeCUDA.o RuntimeArm.o RuntimeArmCUDA.o
          RuntimeStatefulCPU.o RuntimeStatefulCUDA.o RuntimeStatefulArm.o
          RuntimeStatefulArmCUDA.o RuntimeWindows.bc RuntimeApple.bc RuntimeAndroid.bc
          RuntimeWasm.bc RuntimeCortexM.bc RuntimeRISCV.bc DeviceLibrary.bc)

# dlc_runtime_library(name kind folder source...)
function(dlc_runtime_library name kind folder)
  list(TRANSFORM ARGN REPLACE "(.+)" "${folder}/\\1.cpp")
  add_library(${name} ${kind} ${ARGN})
  target_compile_options(${name} PRIVATE ${flags})
  target_include_directories(${name} PUBLIC lib)
  add_dependencies(${name} dlc-manifest-header)
endfunction()

dlc_runtime_library(DLCRuntime STATIC lib ${common} ${stateless} ${CPU})
target_link_libraries(DLCRuntime PUBLIC DLCFormats)
# These two only give clang-tidy and editors their commands.
dlc_runtime_library(DLCRuntimeOthers OBJECT lib ${CUDA} ${stateful} CPU/ArmFeatures Core/NoFiles
                    CPU/StateMemory CUDA/StateMemory Bare/Library Bare/Run)
dlc_runtime_library(DLCDevice OBJECT device ${device})
target_compile_options(DLCDevice PRIVATE ${device_flags})
