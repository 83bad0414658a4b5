target_sources(plait_objects PRIVATE
  cache.cpp
  constants.cpp
  foreign.cpp
  fusion.cpp
  generators.cpp
  link.cpp
  module.cpp
  serial.cpp
  trial.cpp
  serial_type.cpp
  workers.cpp
)
target_link_libraries(plait_objects PUBLIC plait_deps::spirv)

# The module `plait` is these files, one after another.
set(parts slang/plait.slang slang/mlp.slang)
set(module "${CMAKE_CURRENT_BINARY_DIR}/plait.slang")
add_custom_command(OUTPUT "${module}" DEPENDS ${parts}
  COMMAND "${CMAKE_COMMAND}" -E cat ${parts} > "${module}"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
add_custom_target(plait_slang_module DEPENDS "${module}")
add_dependencies(plait_objects plait_slang_module)
plait_embed(plait_objects plait_slang "${module}")
foreach(part agreed common waves wide)
  plait_embed(plait_objects hlsl_${part} hlsl/prelude/${part}.hlsl)
endforeach()

if(PLAIT_WITH_CUDA_LIKE)
  foreach(part atomics kernel nvidia subgroups)
    plait_embed(plait_objects cuda_${part} cuda_like/prelude/${part}.cuh)
  endforeach()
endif()
if(PLAIT_WITH_ROCM)
  foreach(part amd keywords)
    plait_embed(plait_objects hip_${part} rocm/prelude/${part}.cuh)
  endforeach()
endif()

plait_add_folders(*)
foreach(folder cpu cuda rocm spirv wgsl)
  string(TOUPPER ${folder} name)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt"
     AND (NOT DEFINED PLAIT_WITH_${name} OR PLAIT_WITH_${name}))
    set_property(SOURCE generators.cpp TARGET_DIRECTORY plait_objects
      APPEND PROPERTY COMPILE_DEFINITIONS PLAIT_TARGET_${name})
  endif()
endforeach()

file(GLOB_RECURSE compiler_files CONFIGURE_DEPENDS *.cpp *.hpp *.h *.slang *.wgsl *.hlsl *.cuh *.inc
  ../shader/*.cpp ../shader/*.hpp)
list(APPEND compiler_files "${PROJECT_SOURCE_DIR}/src/base/kernel.cpp"
  "${PROJECT_SOURCE_DIR}/src/base/foreign_parameters.cpp"
  "${PROJECT_SOURCE_DIR}/src/base/wgsl/shader.cpp" "${PROJECT_SOURCE_DIR}/src/base/wgsl/tokens.cpp"
  "${PROJECT_SOURCE_DIR}/include/plait/hal/kernel.hpp")
cmake_path(GET PLAIT_SLANG_LIBRARY FILENAME slang_name)
set(version_header "${CMAKE_CURRENT_BINARY_DIR}/compiler_version.hpp")
add_custom_command(OUTPUT "${version_header}"
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${version_header}" "-DSLANG=${slang_name}"
    "-DFILES=${compiler_files}" -P "${CMAKE_CURRENT_SOURCE_DIR}/version.cmake"
  DEPENDS ${compiler_files} version.cmake
  VERBATIM)
add_custom_target(plait_compiler_version DEPENDS "${version_header}")
add_dependencies(plait_objects plait_compiler_version)
set_property(SOURCE cache.cpp TARGET_DIRECTORY plait_objects
  APPEND PROPERTY INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")
