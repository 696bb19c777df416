dlc_tool(dlc-opt dlc-opt.cpp LINK DLCPipeline)
