add_subdirectory(dlc-opt)
