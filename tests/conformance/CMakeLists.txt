set(system posix)
if(WIN32)
  set(system windows)
endif()
add_library(plait_conformance OBJECT fixture.cpp ../common/${system}.cpp)
target_link_libraries(plait_conformance PUBLIC plait_test_options ${CMAKE_DL_LIBS})
target_include_directories(plait_conformance PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_precompile_headers(plait_conformance REUSE_FROM plait_test_headers)
plait_embed(plait_conformance common common.slang)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
plait_add_conformance_test(conformance_test SOURCES ${sources} ../soak/soak.cpp)

# On CUDA this switches early launches off.
plait_add_test_command(conformance_serial_capabilities env PLAIT_CAPABILITIES=serial
  PLAIT_TEST_DEVICES=cpu,cuda? $<TARGET_FILE:conformance_test> --gtest_filter=Order.*:Stress.*)
