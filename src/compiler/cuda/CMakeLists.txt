target_sources(plait_objects PRIVATE
  alignment.cpp
  divergence.cpp
  generator.cpp
  lane_masks.cpp
  nvrtc.cpp
  source.cpp
  subgroups.cpp
)
foreach(part atomics kernel math subgroups)
  plait_embed(plait_objects cuda_${part} prelude/${part}.cuh)
endforeach()
