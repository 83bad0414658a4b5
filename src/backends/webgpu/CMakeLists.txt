target_sources(plait_objects PRIVATE
  adapter.cpp
  api.cpp
  context.cpp
  device.cpp
  dispatches.cpp
  encoder.cpp
  foreign.cpp
  geometry.cpp
  kernel.cpp
  pipeline.cpp
  provider.cpp
  timeline.cpp
  transfers.cpp
)
plait_embed(plait_objects webgpu_clamp clamp.wgsl)
plait_embed(plait_objects webgpu_transfer transfer.wgsl)
target_link_libraries(plait_objects PUBLIC deps::webgpu)
target_compile_definitions(plait_objects PRIVATE PLAIT_HAS_WEBGPU)
