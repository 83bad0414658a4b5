target_sources(plait_objects PRIVATE
  access.cpp
  barrier_conditions.cpp
  bound_resources.cpp
  builder.cpp
  checked.cpp
  fold.cpp
  form.cpp
  intervals.cpp
  limits.cpp
  lower.cpp
  precondition.cpp
  precondition_writer.cpp
  print_format.cpp
  printing.cpp
  ranges.cpp
  relations.cpp
  text.cpp
  tidy.cpp
  type.cpp
  values.cpp
)
target_link_libraries(plait_objects PUBLIC plait_deps::spirv)
plait_add_folders(*)
