# The GPU back ends' own kernels are compiled during the build, by a program that is made of the
# library's compiler alone.
set(formats)
set(backends CUDA ROCM VULKAN WEBGPU D3D12)
set(their_formats cuda hip spirv wgsl hlsl)
foreach(backend format IN ZIP_LISTS backends their_formats)
  if(PLAIT_WITH_${backend})
    list(APPEND formats ${format})
  endif()
endforeach()
target_sources(plait_objects PRIVATE built_ins.cpp signatures.cpp transfer_parts.cpp)
if(NOT formats)
  target_sources(plait_objects PRIVATE no_code.cpp)
  return()
endif()

set(PLAIT_PRECOMPILER "" CACHE FILEPATH "A native build's tools/plait-precompile, for a cross build")
if(PLAIT_PRECOMPILER)
  set(precompiler "${PLAIT_PRECOMPILER}")
elseif(CMAKE_CROSSCOMPILING AND NOT (WIN32 AND CMAKE_CROSSCOMPILING_EMULATOR))
  message(FATAL_ERROR "A cross build with a GPU back end needs PLAIT_PRECOMPILER, the path of "
    "tools/plait-precompile in a native build of the same sources.")
else()
  set(compiler_objects "plait_objects[.]dir/.*src[/_](base|os|shader|compiler)[/_]")
  add_executable(plait-precompile precompile.cpp signatures.cpp
    "$<FILTER:$<TARGET_OBJECTS:plait_objects>,INCLUDE,${compiler_objects}>")
  target_include_directories(plait-precompile PRIVATE
    "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(plait-precompile PRIVATE plait_deps::fmt Threads::Threads ${CMAKE_DL_LIBS})
  # One folder down, as bin/ is, so that it finds Slang in libexec/.
  set_target_properties(plait-precompile PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PLAIT_OUTPUT}/tools")
  add_dependencies(plait-precompile plait_helpers)
  plait_prepare_program(plait-precompile STANDALONE)
  set(emulator ${CMAKE_CROSSCOMPILING_EMULATOR})
  set(precompiler "$<TARGET_FILE:plait-precompile>")
endif()

set(source "${CMAKE_CURRENT_SOURCE_DIR}/built_ins.slang")
set(code "${CMAKE_CURRENT_BINARY_DIR}/built_in_code.cpp")
add_custom_command(OUTPUT "${code}"
  COMMAND ${CMAKE_COMMAND} -E env "PLAIT_CACHE_DIR=${PROJECT_BINARY_DIR}/cache"
    ${emulator} "${precompiler}" "${source}" "${code}" ${formats}
  DEPENDS "${precompiler}" "${source}" ../../compiler/slang/raw.slang
  COMMENT "Compiling the back ends' own kernels" VERBATIM)

# Not among plait_objects, which the program is made from.
add_library(plait_built_in_code STATIC "${code}")
set_target_properties(plait_built_in_code PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(plait_built_in_code PRIVATE
  "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(plait_objects INTERFACE plait_built_in_code)
