plait_add_test(webgpu_test INTERNAL SOURCES
  backend_test.cpp
  foreign_source_test.cpp
  foreign_test.cpp
  sharing_test.cpp
  target_test.cpp
)
add_dependencies(webgpu_test plait-trial)
