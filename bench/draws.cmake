if(PLAIT_WITH_WEBGPU)
  target_sources(plait_bench PRIVATE draws.cpp)
  plait_embed(plait_bench draws draws.slang)
endif()
