if(NOT WIN32)
  return()
endif()

add_executable(windows_child child.cpp)
target_link_options(windows_child PRIVATE $<$<BOOL:${MINGW}>:-municode>)
plait_add_test(windows_test INTERNAL SOURCES files_test.cpp kernels_test.cpp process_test.cpp
  LIBRARIES advapi32)
add_dependencies(windows_test windows_child plait-trial)
