if(NOT TARGET plait_python)
  return()
endif()

# One process for all back ends, since each would otherwise repeat the tests that need no device.
set(devices cpu)
foreach(backend cuda? vulkan webgpu)
  string(REPLACE "?" "" name ${backend})
  string(TOUPPER "PLAIT_WITH_${name}" switch)
  if(${switch})
    string(APPEND devices ,${backend})
  endif()
endforeach()
plait_add_test_command(python_test env PLAIT_TEST_DEVICES=${devices}
  "${PLAIT_PYTHON}" -B -m pytest -q "${CMAKE_CURRENT_SOURCE_DIR}")
plait_add_test_command(python_stubs_test env "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PLAIT_NANOBIND}:${PLAIT_DEPS}/numpy"
  "${PLAIT_PYTHON}" -B -P "${PROJECT_SOURCE_DIR}/python/stubs.py" --check)
