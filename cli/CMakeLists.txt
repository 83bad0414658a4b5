plait_add_program(plait_cli SOURCES
  array.cpp
  binding.cpp
  compile.cpp
  devices.cpp
  literal.cpp
  main.cpp
  npy.cpp
  outputs.cpp
  run.cpp
  syntax.cpp
)
add_executable(plait::cli ALIAS plait_cli)
set_target_properties(plait_cli PROPERTIES OUTPUT_NAME plait EXPORT_NAME cli)
target_link_libraries(plait_cli PRIVATE deps::cli11 deps::json)
install(TARGETS plait_cli EXPORT plait RUNTIME DESTINATION bin)

# Only these two loop over data. The rest would take far longer to optimise than to run.
target_compile_options(plait_cli PRIVATE -O0)
set_source_files_properties(array.cpp npy.cpp PROPERTIES COMPILE_OPTIONS -O2)
