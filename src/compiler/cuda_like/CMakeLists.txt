target_sources(plait_objects PRIVATE
  alignment.cpp
  divergence.cpp
  kernel.cpp
  lane_masks.cpp
  source.cpp
  subgroups.cpp
)
