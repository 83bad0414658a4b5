target_sources(plait_bench PRIVATE bounds.cpp)
plait_embed(plait_bench bounds bounds.slang)
