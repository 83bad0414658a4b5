target_sources(plait_objects PRIVATE
  allocator.cpp
  slabs.cpp
)
