plait_add_test(shader_test INTERNAL SOURCES
  access_test.cpp
  arguments_test.cpp
  checks_test.cpp
  control_flow_test.cpp
  passes_test.cpp
  precondition_test.cpp
  varyings_test.cpp
)
