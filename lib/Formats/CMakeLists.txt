# The runtime is built from these too, so they use only the C library.
add_library(DLCFormats STATIC Draft.cpp SafetensorsReader.cpp SafetensorsWriter.cpp)
target_compile_options(DLCFormats PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
add_dependencies(DLCFormats dlc-manifest-header)
