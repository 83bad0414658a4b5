# Makes plait::cli of a native `plait` program, which compiles the kernels of a page.

find_program(PLAIT_CLI plait HINTS ${plait_cli_folder} DOC "A native build's `plait` program")
if(NOT PLAIT_CLI)
  message(FATAL_ERROR "Kernels for a browser are compiled by a native `plait` program. Put one on "
    "the PATH, or name it in PLAIT_CLI.")
endif()
if(NOT TARGET plait::cli)
  add_executable(plait::cli IMPORTED GLOBAL)
  set_target_properties(plait::cli PROPERTIES IMPORTED_LOCATION "${PLAIT_CLI}")
endif()
