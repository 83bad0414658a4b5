plait_add_test(cuda_test SOURCES lowering_test.cpp device_test.cpp matrices_test.cpp
  merging_test.cpp INTERNAL LIBRARIES
  plait_deps::cuda)
