target_sources(plait_objects PRIVATE
  generator.cpp
  layout.cpp
  nvrtc.cpp
)
target_link_libraries(plait_objects PUBLIC deps::cuda)
