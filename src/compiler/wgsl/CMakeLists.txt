target_sources(plait_objects PRIVATE
  arithmetic.cpp
  atomics.cpp
  buffers.cpp
  code.cpp
  entry.cpp
  generator.cpp
  images.cpp
  printer.cpp
  reassociation.cpp
  relocate.cpp
  subgroups.cpp
  uniformity.cpp
  variables.cpp
)
