target_sources(plait_objects PRIVATE
  device.cpp
  provider.cpp
  driver/adapter.cpp
  driver/context.cpp
  driver/code_limits.cpp
  driver/pipeline.cpp
  kernels/dispatches.cpp
  kernels/foreign.cpp
  kernels/kernel.cpp
  kernels/merging.cpp
  kernels/sharing.cpp
  queue/encoder.cpp
  queue/stopwatch.cpp
  queue/timeline.cpp
  queue/transfers.cpp
  raster/passes.cpp
  raster/raster.cpp
  raster/render_pipeline.cpp
  textures/blits.cpp
  textures/formats.cpp
  textures/objects.cpp
  textures/texture_copies.cpp
  textures/textures.cpp
)
if(EMSCRIPTEN)
  target_sources(plait_objects PRIVATE
    driver/browser/adapter.cpp
    driver/browser/api.cpp
    driver/browser/descriptors.cpp
    driver/browser/shaders.cpp
    driver/browser/verdicts.cpp
    raster/canvas.cpp
  )
  plait_add_javascript(driver/browser/webgpu.js)
else()
  target_sources(plait_objects PRIVATE
    driver/api.cpp driver/native_adapters.cpp kernels/workarounds.cpp raster/surface.cpp)
endif()
plait_embed(plait_objects webgpu_blit textures/blit.wgsl)
target_link_libraries(plait_objects PUBLIC plait_deps::webgpu)
target_compile_definitions(plait_objects PRIVATE PLAIT_HAS_WEBGPU)
