plait_add_test(schedule_test INTERNAL SOURCES
  conflicts_test.cpp overlap_index_test.cpp schedule_test.cpp tracker_test.cpp)
