target_sources(plait_objects PRIVATE
  emit.cpp
  entry.cpp
  generator.cpp
  instruction_sets.cpp
  loops.cpp
  operations.cpp
  plan.cpp
  program.cpp
  strides.cpp
  subgroups.cpp
  toolchain.cpp
  uniformity.cpp
  variables.cpp
)
foreach(part grid math memory subgroups system)
  plait_embed(plait_objects host_${part} prelude/${part}.h)
endforeach()
