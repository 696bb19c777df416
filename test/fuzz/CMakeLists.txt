# scripts/fuzz.py builds the fuzzers. This keeps them compiling, and gives
# clang-tidy their commands.
dlc_library(DLCFuzzers Language.cpp Manifest.cpp Npy.cpp Safetensors.cpp LINK DLCLanguage)
target_include_directories(DLCFuzzers PRIVATE "${PROJECT_SOURCE_DIR}/lib/Frontend/Lang"
                                              "${PROJECT_SOURCE_DIR}/tools/dlc")
