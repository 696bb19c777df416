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
  set(systems Linux Windows Darwin iOS Android Generic Generic-ELF)
  set(platforms linux windows macos ios android none none)
  list(FIND systems "${CMAKE_SYSTEM_NAME}" position)
  if(position LESS 0)
    message(FATAL_ERROR "dlc_add_model: dlc has no C library for ${CMAKE_SYSTEM_NAME}")
  endif()
  list(GET platforms ${position} platform)
  set(processor "${CMAKE_SYSTEM_PROCESSOR}")
  if(NOT ARG_OPTIONS MATCHES "--cpu")
    if(platform STREQUAL "linux" AND processor MATCHES "^(aarch64|arm64)$")
      list(APPEND ARG_OPTIONS --cpu aarch64)
    elseif(platform STREQUAL "none" AND processor MATCHES "^(cortex-m|rv32)")
      list(APPEND ARG_OPTIONS --cpu ${processor})
    elseif(platform STREQUAL "none")
      message(FATAL_ERROR "dlc_add_model: name the board's core, as in OPTIONS --cpu cortex-m4")
    elseif(platform STREQUAL "android" AND NOT processor STREQUAL "aarch64")
      message(FATAL_ERROR "dlc_add_model: on Android dlc is for arm64-v8a, not ${processor}")
    endif()
  endif()
  set(kind STATIC)
  if(ARG_SHARED)
    set(kind SHARED)
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.dlc")
  set(stem "${folder}/lib${ARG_NAME}")
  set(library "${stem}${CMAKE_${kind}_LIBRARY_SUFFIX}")
  set(imports "")
  if(ARG_SHARED AND WIN32)
    set(imports "${stem}.lib")
  endif()
  file(MAKE_DIRECTORY "${folder}")
  get_filename_component(model "${model}" ABSOLUTE)
  add_custom_command(OUTPUT "${library}" ${imports} "${folder}/${ARG_NAME}.h"
    COMMAND dlc::compiler "${model}" -o "${library}" --name ${ARG_NAME}
            --platform ${platform} --depfile "${library}.d" ${ARG_OPTIONS}
    DEPENDS "${model}" "$<TARGET_FILE:dlc::compiler>"
    DEPFILE "${library}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling the model ${target}" VERBATIM)
  add_custom_target(${target}_compile ALL DEPENDS "${library}")

  add_library(${target} ${kind} IMPORTED GLOBAL)
  add_dependencies(${target} ${target}_compile)
  set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${library}" IMPORTED_NO_SONAME ON
                                             IMPORTED_IMPLIB "${imports}")
  target_include_directories(${target} INTERFACE "${folder}")
  set(needs_linux dlc::headers m pthread)
  set(needs_android dlc::headers m)
  foreach(other IN ITEMS windows macos ios)
    set(needs_${other} dlc::headers)
  endforeach()
  target_link_libraries(${target} INTERFACE ${needs_${platform}})
endfunction()

cmake_policy(POP)
