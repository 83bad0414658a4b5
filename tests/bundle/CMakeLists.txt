plait_add_test(bundle_test INTERNAL SOURCES format_test.cpp running_test.cpp)
plait_add_kernels(bundle_test options.slang TARGETS cpu
  INCLUDE_DIRS ../package/consumer DEFINES "GAIN=(1 + 2)" ON FAST_MATH BOUNDS ignore)
