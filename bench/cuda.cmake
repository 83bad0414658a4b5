if(PLAIT_WITH_CUDA)
  target_sources(plait_bench PRIVATE
    cuda_baseline.cpp cuda_kernels.cpp cuda_lists.cpp cuda_memory.cpp)
  target_link_libraries(plait_bench PRIVATE plait_deps::cuda)
  plait_embed(plait_bench cuda_baseline_ptx cuda_baseline.ptx)
  plait_embed(plait_bench cuda_chains cuda_chains.slang)
endif()
