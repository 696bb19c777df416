add_subdirectory(Support)
add_subdirectory(Dialect)
add_subdirectory(Driver)
add_subdirectory(Loader)
