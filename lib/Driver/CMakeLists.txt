add_subdirectory(Packaging)
