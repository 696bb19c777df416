# A stand-in for NVIDIA's driver. Python loads it, so it must not need LLVM.
add_library(cuda SHARED
  Accesses.cpp
  Block.cpp
  Collectives.cpp
  Decoder.cpp
  Driver.cpp
  Floats.cpp
  Integers.cpp
  Memory.cpp
  Parser.cpp
  Warpgroups.cpp)
set_target_properties(cuda PROPERTIES SOVERSION 1)
target_compile_options(cuda PRIVATE -Wall -Wextra -march=x86-64-v3 -ffp-contract=off
                       -fno-math-errno -Wno-missing-field-initializers)
