if(WIN32)
  plait_add_conformance_test(window_test SOURCES window_test.cpp win32_window.cpp)
  target_include_directories(window_test PRIVATE "${PROJECT_SOURCE_DIR}/examples/common")
  return()
endif()

find_library(PLAIT_XCB xcb HINTS "${PLAIT_DEPS}/glfw/lib")
if(NOT PLAIT_WITH_VULKAN)
  return()
elseif(NOT TARGET plait_deps::glfw OR NOT TARGET plait_picture OR NOT PLAIT_XCB)
  message(WARNING "Leaving out the window tests: they need GLFW, libxcb and the examples")
  return()
endif()

add_executable(window_test window_test.cpp window.cpp)
target_link_libraries(window_test PRIVATE plait_conformance plait plait_picture plait_deps::glfw
  ${PLAIT_XCB})
target_precompile_headers(window_test REUSE_FROM plait_test_headers)

# The pinned lavapipe cannot present on Wayland; docs/testing.md says how to test that.
plait_add_test_command(window_test "${PLAIT_PYTHON}" "${PROJECT_SOURCE_DIR}/scripts/with-display"
  env PLAIT_TEST_DEVICES=vulkan $<TARGET_FILE:window_test>)
if(PLAIT_WITH_WEBGPU)
  plait_add_test_command(window_test_webgpu "${PLAIT_PYTHON}"
    "${PROJECT_SOURCE_DIR}/scripts/with-display"
    env PLAIT_TEST_DEVICES=webgpu $<TARGET_FILE:window_test>)
endif()
if(TARGET plait_python)
  plait_add_test_command(window_python_test "${PLAIT_PYTHON}"
    "${PROJECT_SOURCE_DIR}/scripts/with-display"
    "${PLAIT_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/surface_test.py")
endif()
