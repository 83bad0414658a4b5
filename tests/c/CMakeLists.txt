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
if(MINGW) # Its POSIX threads and clocks are a library.
  target_link_libraries(conformance_c_test PRIVATE -l:libwinpthread.a)
endif()
plait_test_each_backend(conformance_c_test)
