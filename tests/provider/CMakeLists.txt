# These see what plait::plait gives its users, which is the headers that are installed.
plait_add_test(provider_test SOURCES provider_test.cpp serial_provider.cpp)

add_library(serial_provider MODULE serial_provider.cpp)
target_link_libraries(serial_provider PRIVATE plait::plait)
plait_add_test_command(conformance_provider env PLAIT_TEST_DEVICES=serial
  PLAIT_TEST_PLUGIN=$<TARGET_FILE:serial_provider> $<TARGET_FILE:conformance_test>)
