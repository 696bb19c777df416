dlc_tool(dlc-check dlc-check.cpp RandomGraph.cpp RandomSchedules.cpp
  LINK DLCCompiler DLCLoader)
