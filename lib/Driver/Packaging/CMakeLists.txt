find_package(LLD REQUIRED CONFIG HINTS "${LLVM_LIBRARY_DIR}/cmake/lld")

dlc_library(DLCPackaging FOLDERS . Formats
  LINK DLCLoader DLCTargetCommon
       # As files, since their targets would bring the shared LLVM along.
       "$<TARGET_FILE:lldCOFF>" "$<TARGET_FILE:lldELF>" "$<TARGET_FILE:lldWasm>"
       "$<TARGET_FILE:lldCommon>" "${DLC_ZLIB}" "${DLC_ZSTD}")
add_dependencies(DLCPackaging dlc-runtime-object)

set(folder "${PROJECT_BINARY_DIR}/runtime")
set(sources "${PROJECT_SOURCE_DIR}/runtime")
set(runtimes CPU.o CUDA.o Arm.o ArmCUDA.o
             StatefulCPU.o StatefulCUDA.o StatefulArm.o StatefulArmCUDA.o
             Windows.bc Apple.bc Android.bc Wasm.bc CortexM.bc RISCV.bc)
set(texts include/dlc/Runtime/API.h include/dlc/Runtime/BareAPI.h wasm/model.mjs wasm/model.d.mts)
list(TRANSFORM runtimes PREPEND "${folder}/Runtime")
list(TRANSFORM texts PREPEND "${sources}/")
set_source_files_properties(Embedded.cpp PROPERTIES
  COMPILE_DEFINITIONS "DLC_RUNTIME_FOLDER=\"${folder}\";DLC_RUNTIME_SOURCES=\"${sources}\""
  OBJECT_DEPENDS "${runtimes};${texts}")
