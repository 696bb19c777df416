dlc_tool(dlc-check dlc-check.cpp Gradients.cpp RandomGraph.cpp RandomSchedules.cpp
  LINK DLCCompiler DLCLoader)
