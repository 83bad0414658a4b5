target_sources(plait_objects PRIVATE
  capabilities.cpp
  data_type.cpp
  error.cpp
  foreign_parameters.cpp
  format.cpp
  hash.cpp
  host_transfer.cpp
  kernel.cpp
  match_fields.cpp
  profiling.cpp
  values.cpp
  wgsl/resources.cpp
  wgsl/scopes.cpp
  wgsl/shader.cpp
  wgsl/tokens.cpp
)
set_source_files_properties(values.cpp TARGET_DIRECTORY plait_objects
  PROPERTIES COMPILE_DEFINITIONS PLAIT_VERSION="${PROJECT_VERSION}")
# It needs all of fmt, which cannot follow a use of the light half.
set_source_files_properties(error.cpp TARGET_DIRECTORY plait_objects
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
