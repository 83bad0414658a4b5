plait_add_conformance_test(conformance_d3d12_test SOURCES seam_test.cpp)

if(MINGW)
  set(source "${PROJECT_SOURCE_DIR}/src")
  add_executable(plait-hlsl-for-vkd3d EXCLUDE_FROM_ALL vkd3d_compiler.cpp
    "${source}/compiler/hlsl/helper/compilers.cpp" "${source}/compiler/serve.cpp"
    "${source}/compiler/serial_type.cpp" "${source}/base/data_type.cpp")
  target_link_libraries(plait-hlsl-for-vkd3d PRIVATE plait_helper_os plait_deps::spirv)
  plait_prepare_program(plait-hlsl-for-vkd3d STANDALONE)
  # It finds the compilers beside it.
  set_target_properties(plait-hlsl-for-vkd3d PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PLAIT_OUTPUT}/${PLAIT_LIBEXEC}")
endif()
