target_sources(plait_objects PRIVATE
  module.cpp
  write.cpp
  write_capabilities.cpp
  write_declarations.cpp
  write_interface.cpp
  write_memory.cpp
)
