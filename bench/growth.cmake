target_sources(plait_bench PRIVATE growth.cpp scaling.cpp)
