# What `find_package(dlc)` gives: the targets dlc::compiler and dlc::headers, and
#
#   dlc_add_model(target model [NAME prefix] [SHARED] [OPTIONS option...])
#
# which makes a library that is compiled again when any file of the model changes.

if(CMAKE_VERSION VERSION_LESS 3.20)
  message(FATAL_ERROR "dlc needs CMake 3.20 or later")
endif()

if(NOT TARGET dlc::compiler)
  get_filename_component(_dlc_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_executable(dlc::compiler IMPORTED GLOBAL)
  set_target_properties(dlc::compiler PROPERTIES IMPORTED_LOCATION "${_dlc_prefix}/bin/dlc")
  add_library(dlc::headers INTERFACE IMPORTED GLOBAL)
  target_include_directories(dlc::headers INTERFACE "${_dlc_prefix}/include")
  target_link_libraries(dlc::headers INTERFACE ${CMAKE_DL_LIBS})
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(dlc::headers INTERFACE cxx_std_20)
  endif()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

function(dlc_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "SHARED" "NAME" "OPTIONS")
  if(ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "dlc_add_model: put '${ARG_UNPARSED_ARGUMENTS}' after OPTIONS")
  endif()
  if(NOT ARG_NAME)
    string(MAKE_C_IDENTIFIER "${target}" ARG_NAME)
  endif()
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$" AND NOT ARG_OPTIONS MATCHES "--cpu")
    list(APPEND ARG_OPTIONS --cpu aarch64)
  endif()
  set(kind STATIC)
  if(ARG_SHARED)
    set(kind SHARED)
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.dlc")
  set(library "${folder}/lib${ARG_NAME}${CMAKE_${kind}_LIBRARY_SUFFIX}")
  file(MAKE_DIRECTORY "${folder}")
  get_filename_component(model "${model}" ABSOLUTE)
  add_custom_command(OUTPUT "${library}" "${folder}/${ARG_NAME}.h"
    COMMAND dlc::compiler "${model}" -o "${library}" --name ${ARG_NAME}
            --depfile "${library}.d" ${ARG_OPTIONS}
    DEPENDS "${model}" "$<TARGET_FILE:dlc::compiler>"
    DEPFILE "${library}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${target}" VERBATIM)
  add_custom_target(${target}_compile ALL DEPENDS "${library}")

  add_library(${target} ${kind} IMPORTED GLOBAL)
  add_dependencies(${target} ${target}_compile)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${library}" IMPORTED_NO_SONAME ON)
  target_include_directories(${target} INTERFACE "${folder}")
  target_link_libraries(${target} INTERFACE dlc::headers m pthread)
endfunction()

cmake_policy(POP)
