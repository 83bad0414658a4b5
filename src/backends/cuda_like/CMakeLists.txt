target_sources(plait_objects PRIVATE
  context.cpp
  device.cpp
  direct.cpp
  fold.cpp
  function.cpp
  graph.cpp
  graph_cache.cpp
  graph_parts.cpp
  launch.cpp
  memory.cpp
  merging.cpp
  segments.cpp
  settled.cpp
  stamps.cpp
  streams.cpp
  unfenced.cpp
)
