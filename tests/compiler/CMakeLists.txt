plait_add_test(compiler_test INTERNAL SOURCES
  cache_test.cpp
  reflection_test.cpp
  serial_test.cpp
  subscripts_test.cpp
  system_test.cpp
)
if(PLAIT_WITH_CUDA)
  target_sources(compiler_test PRIVATE cuda_test.cpp)
endif()
