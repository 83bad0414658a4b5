target_sources(plait_objects PRIVATE
  generator.cpp
  relocate.cpp
)
