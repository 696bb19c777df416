dlc_tool(dlc-translate dlc-translate.cpp LINK DLCEvaluator DLCONNXImport)
