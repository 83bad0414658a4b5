plait_add_test(compiler_test INTERNAL SOURCES
  cache_test.cpp
  hlsl_test.cpp
  reflection_test.cpp
  serial_test.cpp
  stages_test.cpp
)
if(PLAIT_WITH_CUDA)
  target_sources(compiler_test PRIVATE cuda_lanes_test.cpp cuda_rehearsal_test.cpp cuda_test.cpp)
endif()
# The back end brings the validator.
if(PLAIT_WITH_WEBGPU)
  set_property(SOURCE stages_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS PLAIT_CHECK_WGSL)
endif()
