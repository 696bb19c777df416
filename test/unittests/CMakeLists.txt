find_package(GTest REQUIRED CONFIG)
include(GoogleTest)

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
  Runtime/NarrowFloatsTest.cpp
  Runtime/ThreadPoolTest.cpp
  LINK DLCRuntime)

dlc_unittest(PackagingTests
  Driver/LibraryTest.cpp
  LINK DLCPackaging)

dlc_unittest(SupportTests
  Support/DimTest.cpp
  LINK DLCSupport)
