target_sources(plait_bench PRIVATE overlap.cpp)
plait_embed(plait_bench overlap overlap.slang)
