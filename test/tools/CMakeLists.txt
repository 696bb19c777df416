dlc_tool(dlc-check
  Check.cpp
  dlc-check.cpp
  Generator/Arithmetic.cpp
  Generator/Control.cpp
  Generator/Generator.cpp
  Generator/Idioms.cpp
  Generator/Layers.cpp
  Generator/Movement.cpp
  Generator/Quantized.cpp
  Generator/Updates.cpp
  Gradients.cpp
  GuardedMemory.cpp
  PlantedBugs.cpp
  RandomSchedules.cpp
  Rounding.cpp
  Shrink.cpp
  LINK DLCCompiler DLCLoader)
