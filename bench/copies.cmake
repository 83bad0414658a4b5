target_sources(plait_bench PRIVATE copies.cpp)
