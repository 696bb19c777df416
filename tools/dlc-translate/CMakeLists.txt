dlc_tool(dlc-translate dlc-translate.cpp LINK DLCEvaluator DLCLanguage DLCONNXImport)
