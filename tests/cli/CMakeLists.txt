plait_add_test_command(cli_test "${PLAIT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/cli_test.py")
