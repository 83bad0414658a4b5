# It has the name of HIP's library, which the loader then finds among those that are loaded.
add_library(plait_mock_hip SHARED mock_hip.cpp)
set_target_properties(plait_mock_hip PROPERTIES NO_SONAME ON CXX_VISIBILITY_PRESET default)
target_link_options(plait_mock_hip PRIVATE LINKER:-soname,libamdhip64.so.7)

plait_add_test(capabilities_test INTERNAL SOURCES capabilities_test.cpp)
add_dependencies(capabilities_test plait_mock_hip)
