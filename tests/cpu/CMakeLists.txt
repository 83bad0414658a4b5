plait_add_test(cpu_test SOURCES device_test.cpp)
