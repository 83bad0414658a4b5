target_sources(plait_objects PRIVATE
  cells.cpp
  conflicts.cpp
  footprint.cpp
  graph.cpp
  overlap_index.cpp
  summary.cpp
)
