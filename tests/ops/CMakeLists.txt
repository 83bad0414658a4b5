file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
plait_add_conformance_test(conformance_ops_test SOURCES arrays.cpp ${sources})
