plait_add_test(schedule_test SOURCES schedule_test.cpp tracker_test.cpp INTERNAL)
