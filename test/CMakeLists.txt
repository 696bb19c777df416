configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_subdirectory(fuzz)
add_subdirectory(libcuda)
add_subdirectory(tools)

set(DLC_LIT_TOOLS cuda dlc dlc-check dlc-opt dlc-translate)
add_custom_target(check-lit
  COMMAND "${Python_EXECUTABLE}" -c "import lit.main; lit.main.main()"
          --succinct --verbose "${CMAKE_CURRENT_BINARY_DIR}"
  DEPENDS ${DLC_LIT_TOOLS}
  USES_TERMINAL VERBATIM)
add_subdirectory(unittests)
