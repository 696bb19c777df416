# Not a dlc_library: the Python module uses it, and must not load LLVM.
add_library(DLCLoader STATIC Loader.cpp ManifestFile.cpp)
target_compile_options(DLCLoader PRIVATE -Wall -Wextra)
target_link_libraries(DLCLoader PUBLIC ${CMAKE_DL_LIBS})
add_dependencies(DLCLoader dlc-manifest-header)
