plait_add_test(base_test INTERNAL SOURCES location_test.cpp macos_test.cpp system_test.cpp)
