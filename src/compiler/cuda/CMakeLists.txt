target_sources(plait_objects PRIVATE
  generator.cpp
  matrices.cpp
  matrix_products.cpp
  nvrtc.cpp
  rehearsal.cpp
)
plait_embed(plait_objects cuda_matrices prelude/matrices.cuh)
