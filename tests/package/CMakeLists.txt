plait_add_test_command(package_test sh "${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh"
  "${CMAKE_COMMAND}" "${PROJECT_BINARY_DIR}" "${CMAKE_CXX_COMPILER}")
