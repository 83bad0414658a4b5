if(PLAIT_WITH_WEBGPU)
  target_sources(plait_bench PRIVATE webgpu.cpp)
  target_link_libraries(plait_bench PRIVATE plait_wgpu_baseline)
endif()
