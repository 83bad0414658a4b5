target_sources(plait_objects PRIVATE
  effects.cpp
  emit.cpp
  expand.cpp
  generator.cpp
  instruction_sets.cpp
  parse.cpp
  plan.cpp
  scan.cpp
  strides.cpp
  toolchain.cpp
  translate.cpp
  variables.cpp
)
foreach(part atomics grid math subgroups types)
  plait_embed(plait_objects host_${part} prelude/${part}.h)
endforeach()
