target_sources(plait_objects PRIVATE
  build.cpp
  format.cpp
  load.cpp
  targets.cpp
)
