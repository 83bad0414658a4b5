target_sources(plait_objects PRIVATE
  generator.cpp
  layout.cpp
  nvrtc.cpp
  prelude.cpp
)
