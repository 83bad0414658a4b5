target_sources(plait_objects PRIVATE
  body.cpp
  elements.cpp
  fuse.cpp
  import.cpp
  own_indices.cpp
  specialise.cpp
  splicer.cpp
  transfers.cpp
)
