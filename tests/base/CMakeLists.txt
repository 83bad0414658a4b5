plait_add_test(base_test INTERNAL SOURCES brisk_mutex_test.cpp location_test.cpp macos_test.cpp system_test.cpp)
