target_sources(plait_bench PRIVATE startup.cpp)
add_dependencies(plait_bench plait_cli)
