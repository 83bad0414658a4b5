target_sources(plait_objects PRIVATE
  context.cpp
  driver.cpp
  loop_cache.cpp
  loop_graph.cpp
  provider.cpp
)
target_link_libraries(plait_objects PUBLIC plait_deps::cuda)
target_compile_definitions(plait_objects PRIVATE PLAIT_HAS_CUDA)
