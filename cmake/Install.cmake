# What `cmake --install` and CPack take. The wheel has the same within its package.

include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME compiler)
set(prefix .)
if(SKBUILD)
  set(prefix dlc)
  install(TARGETS _native DESTINATION dlc_runtime COMPONENT runtime)
else()
  install(FILES LICENSE README.md CHANGELOG.md DESTINATION share/doc/dlc)
  install(DIRECTORY docs DESTINATION share/doc/dlc)
endif()

set(headers runtime/include/dlc)
write_basic_package_version_file(dlcConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(TARGETS dlc DESTINATION ${prefix}/bin)
install(FILES ${headers}/Model.h DESTINATION ${prefix}/include/dlc)
install(FILES ${headers}/Runtime/API.h ${headers}/Runtime/Functions.h
        DESTINATION ${prefix}/include/dlc/Runtime)
install(FILES cmake/dlcConfig.cmake "${PROJECT_BINARY_DIR}/dlcConfigVersion.cmake"
        DESTINATION ${prefix}/lib/cmake/dlc)

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_SYSTEM_NAME linux-x86_64)
include(CPack)
