plait_add_conformance_test(conformance_rays_test
  SOURCES misuse_test.cpp order_test.cpp tracing_test.cpp)
plait_embed(conformance_rays_test rays rays.slang)

if(TARGET plait-pathtrace)
  plait_add_test(pathtrace_test SOURCES pathtrace_test.cpp LIBRARIES plait_pathtrace plait)
  add_dependencies(pathtrace_test plait-pathtrace)
endif()
