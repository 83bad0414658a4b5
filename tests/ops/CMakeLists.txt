file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
plait_add_conformance_test(conformance_ops_test SOURCES arrays.cpp ${sources})
plait_add_test_command(conformance_ops_cpu_paths
  env PLAIT_TEST_DEVICES=cpu_paths $<TARGET_FILE:conformance_ops_test>)
