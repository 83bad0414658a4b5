target_sources(plait_objects PRIVATE
  declarations.cpp
  module.cpp
  read.cpp
  structure.cpp
  tools.cpp
  write.cpp
  write_capabilities.cpp
  write_declarations.cpp
  write_interface.cpp
  write_memory.cpp
)
