target_sources(plait_objects PRIVATE
  generator.cpp
  layout.cpp
  mend.cpp
  nvrtc.cpp
  prelude.cpp
)
