add_subdirectory(dlc-opt)
add_subdirectory(dlc-translate)
add_subdirectory(dlc)
