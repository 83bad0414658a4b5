# The routes that build the library again are not run here; see scripts/test-packages.
plait_add_test_command(package_test env "CXX=${CMAKE_CXX_COMPILER}" "CMAKE=${CMAKE_COMMAND}"
  "${PLAIT_PYTHON}" "${PROJECT_SOURCE_DIR}/scripts/test-packages" --build "${PROJECT_BINARY_DIR}"
  find-package pkg-config)
plait_add_test_command(exports_test "${PLAIT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/exports_test.py"
  $<TARGET_FILE:plait> ${PROJECT_VERSION})
