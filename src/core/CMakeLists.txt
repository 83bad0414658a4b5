target_sources(plait_objects PRIVATE
  admission.cpp
  allocation.cpp
  buffers.cpp
  capabilities.cpp
  checked/checked_batch.cpp
  checked/checker.cpp
  checked/graphs.cpp
  checked/ledger.cpp
  checked/mistakes.cpp
  checked/regions.cpp
  checked/settings.cpp
  commands.cpp
  completion.cpp
  device.cpp
  device_state.cpp
  dispatch.cpp
  draft.cpp
  failure.cpp
  host_access.cpp
  kernel.cpp
  layout.cpp
  library.cpp
  mapping.cpp
  mirror.cpp
  mlp.cpp
  numbers.cpp
  objects.cpp
  operands.cpp
  operation_calls.cpp
  outcome.cpp
  plan.cpp
  profile/hooks.cpp
  profile/log.cpp
  profile/profiler.cpp
  program.cpp
  raster/pass.cpp
  raster/render.cpp
  raster/render_pipeline.cpp
  raster/replacements.cpp
  raster/sampler.cpp
  raster/surface.cpp
  raster/texture.cpp
  raster/texture_transfers.cpp
  rays/builds.cpp
  rays/pipelines.cpp
  rays/structures.cpp
  reach.cpp
  recording.cpp
  registry.cpp
  resource.cpp
  schedule.cpp
  shadow.cpp
  staging.cpp
  temporaries.cpp
  tracker.cpp
  transfers.cpp
  turn.cpp
  unified_memory.cpp
  views.cpp
  waiting.cpp
)
plait_embed(plait_objects inspect_slang checked/inspect.slang)

if(TARGET plait_deps::nvtx)
  set_source_files_properties(profile/hooks.cpp TARGET_DIRECTORY plait_objects
    PROPERTIES COMPILE_DEFINITIONS PLAIT_HAS_NVTX
    COMPILE_OPTIONS "-isystem;${PLAIT_nvtx3_nvToolsExt_h_DIR}")
endif()
