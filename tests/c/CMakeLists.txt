# Only the tests need a C compiler.
enable_language(C)
get_directory_property(options COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX non-virtual-dtor)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}")

add_executable(conformance_c_test
  completion_test.c compute_test.c main.c memory_test.c misuse_test.c)
set_target_properties(conformance_c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(conformance_c_test PRIVATE -O0 -pedantic -Wstrict-prototypes -Werror)
target_link_libraries(conformance_c_test PRIVATE plait::plait Threads::Threads)

set(PLAIT_WITH_CPU ON)
foreach(devices cpu cuda? vulkan webgpu)
  string(REPLACE "?" "" backend ${devices})
  string(TOUPPER "PLAIT_WITH_${backend}" switch)
  if(${switch})
    plait_add_test_command(conformance_c_${backend}
      env PLAIT_TEST_DEVICES=${devices} $<TARGET_FILE:conformance_c_test>)
    set_tests_properties(conformance_c_${backend} PROPERTIES SKIP_REGULAR_EXPRESSION "Ran 0 tests")
  endif()
endforeach()
