# How the compiler's libraries, tools and TableGen files are built.

list(APPEND CMAKE_MODULE_PATH "${MLIR_CMAKE_DIR}" "${LLVM_CMAKE_DIR}")
include(TableGen)
include(AddLLVM)
include(AddMLIR)

# Directory-wide, because TableGen reads its search path from here.
include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS}
                    "${PROJECT_BINARY_DIR}/include")
include_directories("${PROJECT_SOURCE_DIR}/include"
                    "${PROJECT_SOURCE_DIR}/runtime/include")

add_custom_target(dlc-generated-headers)

add_library(DLCOptions INTERFACE)
target_compile_options(DLCOptions INTERFACE
  -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
  $<$<BOOL:${DLC_ASSERTIONS}>:-UNDEBUG>
  # Without a timestamp, ccache can reuse the precompiled header.
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

# Parsing MLIR's headers would otherwise be most of each file's build time.
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/Precompiled.cpp" CONTENT "")
add_library(DLCPrecompiled OBJECT "${PROJECT_BINARY_DIR}/Precompiled.cpp")
target_link_libraries(DLCPrecompiled PRIVATE DLCOptions)
target_precompile_headers(DLCPrecompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>
  <mlir/Transforms/GreedyPatternRewriteDriver.h>
  <llvm/ADT/TypeSwitch.h>)

# dlc_library(name source... [FOLDERS folder...] [LINK library...]). A folder stands
# for all the .cpp files directly in it.
function(dlc_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "FOLDERS;LINK")
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  foreach(folder IN LISTS ARG_FOLDERS)
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    target_sources(${name} PRIVATE ${sources})
  endforeach()
  target_link_libraries(${name} PUBLIC DLCOptions ${ARG_LINK})
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_precompile_headers(${name} REUSE_FROM DLCPrecompiled)
  add_dependencies(${name} dlc-generated-headers)
endfunction()

# dlc_tool(name [STATIC] source... [LINK library...]). A static one needs only the
# C library; the others link much sooner.
function(dlc_tool name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "STATIC" "" "LINK")
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE DLCOptions ${ARG_LINK})
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  # For lld, the order of archives does not matter.
  target_link_options(${name} PRIVATE -fuse-ld=lld)
  if(ARG_STATIC)
    file(GLOB archives "${LLVM_LIBRARY_DIR}/libMLIR*.a" "${LLVM_LIBRARY_DIR}/libLLVM*.a")
    target_link_libraries(${name} PRIVATE ${archives} "${DLC_ZLIB}" "${DLC_ZSTD}")
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections
      # Only lld's link-time optimiser calls Polly, which is a package of its own.
      LINKER:--defsym=_Z18getPollyPluginInfov=0)
    # Nor does dlc have it merge Windows' manifests, which takes libxml2.
    foreach(member IN ITEMS C1Ev D1Ev 5mergeENS_15MemoryBufferRefE 17getMergedManifestEv)
      target_link_options(${name} PRIVATE
        LINKER:--defsym=_ZN4llvm16windows_manifest21WindowsManifestMerger${member}=0)
    endforeach()
  else()
    target_link_libraries(${name} PRIVATE MLIR LLVM)
    # CMake leaves this out, since Clang searches the folder when it links.
    target_link_options(${name} PRIVATE "LINKER:-rpath,${LLVM_LIBRARY_DIR}")
  endif()
  # Compiled as the libraries are, so that it can share their header.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name} PRIVATE -fPIC)
  target_link_options(${name} PRIVATE -pie)
  target_precompile_headers(${name} REUSE_FROM DLCPrecompiled)
  add_dependencies(${name} dlc-generated-headers)
endfunction()

function(_dlc_add_generated_headers name)
  add_public_tablegen_target(${name})
  add_dependencies(dlc-generated-headers ${name})
endfunction()

# Writes a page of docs/reference, which `make docs` copies there.
function(_dlc_add_reference definitions page)
  set(output "${PROJECT_BINARY_DIR}/reference/${page}.md")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/reference")
  add_custom_command(OUTPUT "${output}"
    COMMAND "${MLIR_TABLEGEN_EXE}" ${ARGN} "${CMAKE_CURRENT_SOURCE_DIR}/${definitions}"
            -I "${PROJECT_SOURCE_DIR}/include" -I "${MLIR_INCLUDE_DIRS}" -o "${output}"
            -d "${output}.d"
    DEPENDS ${definitions} DEPFILE "${output}.d")
  add_custom_target(dlc-reference-${page} ALL DEPENDS "${output}")
endfunction()

# Generates the dialect `namespace` from `directory/NameOps.td`.
function(dlc_dialect directory name namespace)
  set(LLVM_TARGET_DEFINITIONS ${directory}/${name}Ops.td)
  set(stem ${directory}/${name})
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${directory}")
  foreach(part IN ITEMS "h;decls" "cpp;defs")
    list(GET part 0 extension)
    list(GET part 1 kind)
    mlir_tablegen(${stem}Dialect.${extension}.inc -gen-dialect-${kind}
                  -dialect=${namespace})
    mlir_tablegen(${stem}Ops.${extension}.inc -gen-op-${kind})
    mlir_tablegen(${stem}Interfaces.${extension}.inc -gen-op-interface-${kind})
    mlir_tablegen(${stem}Enums.${extension}.inc -gen-enum-${kind})
    mlir_tablegen(${stem}Types.${extension}.inc -gen-typedef-${kind}
                  -typedefs-dialect=${namespace})
    mlir_tablegen(${stem}Attrs.${extension}.inc -gen-attrdef-${kind}
                  -attrdefs-dialect=${namespace})
  endforeach()
  _dlc_add_generated_headers(DLC${name}DialectGen)
  _dlc_add_reference(${directory}/${name}Ops.td ${name}Dialect -gen-dialect-doc -dialect=${namespace})
endfunction()

# Generates the attribute interfaces of `directory/NameInterfaces.td`.
function(dlc_attr_interfaces directory name)
  set(LLVM_TARGET_DEFINITIONS ${directory}/${name}Interfaces.td)
  mlir_tablegen(${directory}/${name}AttrInterfaces.h.inc -gen-attr-interface-decls)
  mlir_tablegen(${directory}/${name}AttrInterfaces.cpp.inc -gen-attr-interface-defs)
  _dlc_add_generated_headers(DLC${name}AttrInterfacesGen)
endfunction()

# Generates the passes of `directory/Passes.td`, and `registerNamePasses`.
function(dlc_passes directory name)
  set(LLVM_TARGET_DEFINITIONS ${directory}/Passes.td)
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${directory}")
  mlir_tablegen(${directory}/Passes.h.inc -gen-pass-decls -name ${name})
  _dlc_add_generated_headers(DLC${name}PassesGen)
  _dlc_add_reference(${directory}/Passes.td ${name}Passes -gen-pass-doc)
endfunction()
