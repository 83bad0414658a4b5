plait_add_test_command(cli_test "${PLAIT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/cli_test.py")
plait_add_test_command(cli_textures_test "${PLAIT_PYTHON}" -B
  "${CMAKE_CURRENT_SOURCE_DIR}/textures_test.py")
plait_add_test_command(cli_faults_test "${PLAIT_PYTHON}" -B
  "${CMAKE_CURRENT_SOURCE_DIR}/faults_test.py")
