target_sources(plait_objects PRIVATE
  alignment.cpp
  divergence.cpp
  generator.cpp
  lane_masks.cpp
  matrices.cpp
  matrix_products.cpp
  nvrtc.cpp
  rehearsal.cpp
  source.cpp
  subgroups.cpp
)
foreach(part atomics kernel math matrices subgroups)
  plait_embed(plait_objects cuda_${part} prelude/${part}.cuh)
endforeach()
