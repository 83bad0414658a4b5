if(NOT TARGET plait-particles)
  return()
endif()
plait_add_conformance_test(conformance_particles_test SOURCES particles_test.cpp
  LIBRARIES plait_particles)

if(TARGET plait_deps::glfw AND PLAIT_WITH_VULKAN)
  plait_add_test_command(particles_window "${PROJECT_SOURCE_DIR}/scripts/with-display"
    $<TARGET_FILE:plait-particles> --device vulkan --count 500 --size 96x64 --frames 3 --steps 1
    -o "${CMAKE_CURRENT_BINARY_DIR}/particles.png")
  set_tests_properties(particles_window PROPERTIES PASS_REGULAR_EXPRESSION "shown   3 frames\nwrote")
endif()
