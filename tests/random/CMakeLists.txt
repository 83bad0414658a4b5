if(NOT TARGET plait_python)
  return()
endif()

plait_add_test_command(random_model_test
  "${PLAIT_PYTHON}" -B -m pytest -q -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}/model_test.py")
# Seven seeds cover each set of scalar types once.
plait_add_test_command(random_kernels_test
  "${PLAIT_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/runner.py" --seeds 7 --jobs 1)
plait_add_test_command(random_planted_test
  "${PLAIT_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/runner.py" --kind planted --seeds 3 --jobs 1)
plait_add_test_command(random_indices_test
  "${PLAIT_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/runner.py" --kind indices --seeds 12 --jobs 1)
