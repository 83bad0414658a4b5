set(sources
  device.cpp
  provider.cpp
  driver/adapter.cpp
  driver/api.cpp
  driver/context.cpp
  driver/pipeline.cpp
  queue/barriers.cpp
  queue/command_list.cpp
  queue/compute.cpp
  queue/encoder.cpp
  queue/list_pool.cpp
  raster/blits.cpp
  raster/formats.cpp
  raster/passes.cpp
  raster/raster.cpp
  raster/render_pipeline.cpp
  raster/surface.cpp
  raster/texture_copies.cpp
  raster/textures.cpp
)
target_sources(plait_objects PRIVATE ${sources})
# These are set on the files alone, so that a build with vkd3d shares the rest with one without.
set_property(SOURCE ../../core/device/registry.cpp TARGET_DIRECTORY plait_objects
  APPEND PROPERTY COMPILE_DEFINITIONS PLAIT_HAS_D3D12)
if(NOT WIN32)
  set_property(SOURCE ${sources} TARGET_DIRECTORY plait_objects
    APPEND PROPERTY COMPILE_OPTIONS -isystem${PLAIT_VKD3D_HEADERS})
endif()
