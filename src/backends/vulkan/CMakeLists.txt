target_sources(plait_objects PRIVATE
  adapter.cpp
  api.cpp
  built_ins.cpp
  command_buffer.cpp
  command_buffer_cache.cpp
  context.cpp
  descriptors.cpp
  device.cpp
  encoder.cpp
  kernel.cpp
  libraries.cpp
  markers.cpp
  matrices.cpp
  matrix_shapes.cpp
  memory.cpp
  outline.cpp
  pipeline.cpp
  provider.cpp
  queues.cpp
  raster/family.cpp
  raster/formats.cpp
  raster/pass.cpp
  raster/render_pipeline.cpp
  raster/surface.cpp
  raster/textures.cpp
  raster/transfers.cpp
  raster/window.cpp
  rays/pipelines.cpp
  rays/structures.cpp
  shader.cpp
  spirv/atomics.cpp
  spirv/depth.cpp
  spirv/entry.cpp
  spirv/interface.cpp
  spirv/lower.cpp
  spirv/modes.cpp
  spirv/unfiltered.cpp
  table.cpp
  transfer.cpp
)
target_link_libraries(plait_objects PUBLIC plait_deps::vulkan plait_deps::spirv)
target_compile_definitions(plait_objects PRIVATE PLAIT_HAS_VULKAN)

# plait_embed_glsl(TARGET NAME FILE [GLSLANG_OPTION...])
# As plait_embed, with the SPIR-V of a GLSL compute shader.
function(plait_embed_glsl target name file)
  cmake_path(ABSOLUTE_PATH file)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}.spv")
  add_custom_command(OUTPUT "${output}" DEPENDS "${file}" VERBATIM
    COMMAND "${PLAIT_GLSLANG}" --quiet -V ${ARGN} -o "${output}" "${file}")
  add_custom_target(plait_${name}_spirv DEPENDS "${output}")
  add_dependencies(${target} plait_${name}_spirv)
  plait_embed(${target} ${name} "${output}")
endfunction()

plait_embed_glsl(plait_objects vulkan_clamp shaders/clamp.comp --target-env vulkan1.2)
plait_embed_glsl(plait_objects vulkan_transfer shaders/transfer.comp --target-env vulkan1.2)
