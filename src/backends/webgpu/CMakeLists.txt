target_sources(plait_objects PRIVATE
  adapter.cpp
  api.cpp
  blits.cpp
  context.cpp
  device.cpp
  dispatches.cpp
  encoder.cpp
  foreign.cpp
  formats.cpp
  geometry.cpp
  kernel.cpp
  merging.cpp
  objects.cpp
  passes.cpp
  pipeline.cpp
  provider.cpp
  raster.cpp
  render_pipeline.cpp
  stopwatch.cpp
  surface.cpp
  texture_copies.cpp
  textures.cpp
  timeline.cpp
  transfers.cpp
)
plait_embed(plait_objects webgpu_blit blit.wgsl)
plait_embed(plait_objects webgpu_clamp clamp.wgsl)
plait_embed(plait_objects webgpu_transfer transfer.wgsl)
target_link_libraries(plait_objects PUBLIC plait_deps::webgpu)
target_compile_definitions(plait_objects PRIVATE PLAIT_HAS_WEBGPU)
