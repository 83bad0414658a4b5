plait_add_conformance_test(conformance_profile_test SOURCES profile_test.cpp)
plait_embed(conformance_profile_test profile_kernels kernels.slang)

set(environment)
if(TARGET plait_deps::nvtx)
  add_library(mock_nvtx MODULE mock_nvtx.cpp)
  target_link_libraries(mock_nvtx PRIVATE plait_deps::nvtx)
  set(environment PLAIT_MOCK_NVTX=$<TARGET_FILE:mock_nvtx>)
endif()
plait_add_test_command(profile_reports env ${environment}
  "${PLAIT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/reports_test.py")
# It has no timers.
plait_add_test_command(profile_provider env PLAIT_TEST_DEVICES=serial
  PLAIT_TEST_PLUGIN=$<TARGET_FILE:serial_provider> $<TARGET_FILE:conformance_profile_test>
  --gtest_filter=*.Counts*)
