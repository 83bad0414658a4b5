plait_add_test(backends_test INTERNAL SOURCES common_test.cpp)
