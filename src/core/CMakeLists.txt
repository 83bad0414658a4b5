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
  mapping.cpp
  mirror.cpp
  mlp.cpp
  numbers.cpp
  objects.cpp
  operands.cpp
  outcome.cpp
  pass.cpp
  plan.cpp
  profile/hooks.cpp
  profile/log.cpp
  profile/profiler.cpp
  program.cpp
  rays_builds.cpp
  rays_pipelines.cpp
  rays_structures.cpp
  reach.cpp
  recording.cpp
  registry.cpp
  render.cpp
  render_pipeline.cpp
  resource.cpp
  schedule.cpp
  shadow.cpp
  staging.cpp
  surface.cpp
  temporaries.cpp
  texture.cpp
  texture_transfers.cpp
  tracker.cpp
  transfers.cpp
  turn.cpp
  unified_memory.cpp
  views.cpp
  waiting.cpp
)
plait_embed(plait_objects inspect_slang checked/inspect.slang)

if(TARGET deps::nvtx)
  set_source_files_properties(profile/hooks.cpp TARGET_DIRECTORY plait_objects
    PROPERTIES COMPILE_DEFINITIONS PLAIT_HAS_NVTX
    COMPILE_OPTIONS "-isystem;${PLAIT_nvtx3_nvToolsExt_h_DIR}")
endif()
