add_subdirectory(Sym)
add_subdirectory(Graph)
add_subdirectory(Kernel)
add_subdirectory(Program)
