target_sources(plait_objects PRIVATE
  dialect.cpp
  entry_point.cpp
  foreign.cpp
  matching.cpp
  resources.cpp
)
