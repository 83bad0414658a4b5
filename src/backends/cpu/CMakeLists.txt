target_sources(plait_objects PRIVATE
  execution.cpp
  provider.cpp
)
