plait_add_test(bundle_test INTERNAL SOURCES format_test.cpp running_test.cpp)
