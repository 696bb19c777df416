find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

# Beside LLVM's headers is libc++'s cxxabi.h, which is not this C++ library's.
add_compile_definitions(GTEST_HAS_CXXABI_H_=0)

# dlc_unittest(name source... [LINK library...]) adds a GoogleTest program,
# whose tests ctest runs.
function(dlc_unittest name)
  dlc_tool(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main)
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 120)
endfunction()

dlc_unittest(RuntimeTests
  Runtime/BufferTest.cpp
  Runtime/CpuCountTest.cpp
  Runtime/ThreadPoolTest.cpp
  LINK DLCRuntime)

dlc_unittest(PackagingTests
  Driver/LibraryTest.cpp
  LINK DLCPackaging)

dlc_unittest(SupportTests
  Support/DimTest.cpp
  LINK DLCSupport)
