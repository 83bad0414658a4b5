target_sources(plait_objects PRIVATE
  buffer/buffers.cpp
  buffer/host_access.cpp
  buffer/mapped_copy.cpp
  buffer/mapping.cpp
  buffer/staging.cpp
  buffer/unified_memory.cpp
  buffer/views.cpp
  checked/checked_batch.cpp
  checked/checker.cpp
  checked/graphs.cpp
  checked/mistakes.cpp
  checked/regions.cpp
  common/failure.cpp
  common/layout.cpp
  common/numbers.cpp
  common/settings.cpp
  device/capabilities.cpp
  device/device.cpp
  device/kernel.cpp
  device/library.cpp
  device/registry.cpp
  list/draft.cpp
  list/operands.cpp
  list/pass.cpp
  list/recording.cpp
  list/transfers.cpp
  list/unsubmitted_writes.cpp
  lower/implicit_reads.cpp
  lower/plan.cpp
  lower/temporaries.cpp
  lower/unified_copies.cpp
  profile/hooks.cpp
  profile/log.cpp
  profile/profiler.cpp
  queue/completion.cpp
  queue/outcome.cpp
  queue/queue.cpp
  queue/submit.cpp
  queue/waiting.cpp
  raster/render.cpp
  raster/render_pipeline.cpp
  raster/sampler.cpp
  raster/surface.cpp
  raster/texture.cpp
  raster/texture_transfers.cpp
  rays/builds.cpp
  rays/pipelines.cpp
  rays/structures.cpp
  record/commands.cpp
  record/dispatch.cpp
  record/mlp.cpp
  record/named_arguments.cpp
  record/objects.cpp
  record/operation_calls.cpp
  record/program.cpp
  record/schedule.cpp
  record/texture_replacements.cpp
  state/allocation.cpp
  state/device_state.cpp
  state/resource.cpp
  state/tracker.cpp
)
plait_embed(plait_objects inspect_slang checked/inspect.slang)

if(TARGET plait_deps::nvtx)
  set_source_files_properties(profile/hooks.cpp TARGET_DIRECTORY plait_objects
    PROPERTIES COMPILE_DEFINITIONS PLAIT_HAS_NVTX
    COMPILE_OPTIONS "-isystem;${PLAIT_nvtx3_nvToolsExt_h_DIR}")
endif()
