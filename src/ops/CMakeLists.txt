set(precompile ON)
if(CMAKE_BUILD_TYPE STREQUAL Dev OR CMAKE_CROSSCOMPILING OR NOT PROJECT_IS_TOP_LEVEL)
  set(precompile OFF)
endif()
option(PLAIT_PRECOMPILE_OPS "Compile the built-in kernels ahead of time, not on first use" ${precompile})

set(PLAIT_OPS_FOLDER "${PROJECT_BINARY_DIR}/${PLAIT_LIBEXEC}/ops")
add_custom_target(plait_ops_kernels ALL)
if(NOT EMSCRIPTEN)
  install(DIRECTORY "${PLAIT_OPS_FOLDER}" DESTINATION ${PLAIT_LIBEXEC} PATTERN "*.d" EXCLUDE)
endif()

include(embedded_bundles.cmake)

# plait_add_ops_sources(FILE.slang...)
# Copies them to libexec/plait/ops/source, where they include each other by name.
function(plait_add_ops_sources)
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file)
    cmake_path(GET file FILENAME name)
    set(copy "${PLAIT_OPS_FOLDER}/source/${name}")
    add_custom_command(OUTPUT "${copy}" DEPENDS "${file}"
      COMMAND ${CMAKE_COMMAND} -E copy "${file}" "${copy}"
      COMMENT "Copying ${name}" VERBATIM)
    add_custom_target(plait_ops_${name} DEPENDS "${copy}")
    add_dependencies(plait_helpers plait_ops_${name})
  endforeach()
endfunction()

# plait_add_ops_kernels(FILE.slang [GPU_ONLY] [NUMBERS f32|i32|f64...] [TARGETS NAME...] [KERNELS ENTRY...])
# A file of kernels for Call::kernel, compiled once for each of the NUMBERS with OPS_F32 and so on
# defined. TARGETS and KERNELS are the --target and --kernel of `plait compile`.
function(plait_add_ops_kernels file)
  cmake_parse_arguments(PARSE_ARGV 1 arg GPU_ONLY "" "NUMBERS;TARGETS;KERNELS")
  plait_add_ops_sources("${file}")
  cmake_path(GET file STEM name)
  list(TRANSFORM arg_KERNELS PREPEND --kernel=)
  if(NOT arg_NUMBERS)
    set(arg_NUMBERS BITS)
  endif()
  foreach(number IN LISTS arg_NUMBERS)
    string(TOUPPER ${number} macro)
    string(REPLACE .BITS "" stem "${name}.${number}")
    set(base "${PLAIT_OPS_FOLDER}/${stem}")
    file(CONFIGURE OUTPUT "${base}.slang" @ONLY
      CONTENT "#define OPS_@macro@\n#include \"source/@name@.slang\"\n")
    if(EMSCRIPTEN) # No browser has f64, and kernels with targets of their own are for other devices.
      if(NOT number STREQUAL f64 AND NOT arg_TARGETS)
        plait_embed_ops_bundle(${name} ${number} "${base}")
      endif()
      continue()
    endif()

    # On the CPU this is the "serial" path, so it is for the oldest instruction set.
    string(REPLACE x86_64 x86-64 targets "${CMAKE_SYSTEM_PROCESSOR}")
    if(arg_GPU_ONLY)
      set(targets)
    endif()
    list(APPEND targets spirv wgsl)
    if(PLAIT_WITH_CUDA)
      list(APPEND targets ptx)
    endif()
    if(PLAIT_WITH_ROCM)
      list(APPEND targets rocm)
    endif()
    if(PLAIT_WITH_D3D12) # As source, since FXC has no form for the kernels that need shader model 6.
      list(APPEND targets hlsl)
    endif()
    if(arg_TARGETS)
      set(targets ${arg_TARGETS})
    endif()
    list(TRANSFORM targets PREPEND --target=)
    if(NOT PLAIT_PRECOMPILE_OPS)
      file(REMOVE "${base}.plait")
      continue()
    endif()
    add_custom_command(OUTPUT "${base}.plait"
      COMMAND ${CMAKE_COMMAND} -E env "PLAIT_CACHE_DIR=${PROJECT_BINARY_DIR}/cache"
        $<TARGET_FILE:plait_cli> compile "${base}.slang" -o "${base}.plait" --depfile "${base}.d"
        --bounds unchecked ${targets} ${arg_KERNELS}
      DEPENDS "${base}.slang" plait_cli plait
      DEPFILE "${base}.d"
      COMMENT "Compiling the kernels of ${stem}" VERBATIM)
    add_custom_target(plait_ops_bundle_${stem} DEPENDS "${base}.plait")
    add_dependencies(plait_ops_kernels plait_ops_bundle_${stem})
  endforeach()
endfunction()

target_sources(plait_objects PRIVATE
  call.cpp elementwise.cpp fusible.cpp geometry.cpp library.cpp norms.cpp reductions.cpp types.cpp)
plait_add_ops_sources(kernels/chunks.slang kernels/element.slang kernels/elements.slang
  kernels/functions.slang kernels/ranges.slang ../compiler/slang/raw.slang kernels/team.slang kernels/walk.slang)
plait_add_ops_sources(kernels/fits.h kernels/folds.slang kernels/maps.slang kernels/words.slang)
plait_add_ops_kernels(kernels/elementwise.slang NUMBERS f32 i32 f64)
plait_add_ops_kernels(kernels/extremes.slang)
plait_add_ops_kernels(kernels/integers.slang)
plait_add_ops_kernels(kernels/normalize.slang NUMBERS f32 f64)
plait_add_ops_kernels(kernels/reduce.slang NUMBERS f32 i32 f64)
target_sources(plait_objects PRIVATE random.cpp)
plait_add_ops_kernels(kernels/random_numbers.slang NUMBERS f32 f64)
string(REPLACE x86_64 "x86-64;x86-64-v3" vectorised "${CMAKE_SYSTEM_PROCESSOR}")
plait_add_ops_kernels(kernels/random_blocks.slang TARGETS ${vectorised})
plait_add_folders(*)
plait_write_ops_bundle_table()
