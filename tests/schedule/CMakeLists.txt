plait_add_test(schedule_test SOURCES overlap_index_test.cpp schedule_test.cpp tracker_test.cpp INTERNAL)
