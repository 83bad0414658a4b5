plait_add_test(host_test INTERNAL
  SOURCES control_flow_test.cpp subgroup_test.cpp target_test.cpp toolchain_test.cpp)
