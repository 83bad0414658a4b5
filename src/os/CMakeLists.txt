if(EMSCRIPTEN)
  target_sources(plait_objects PRIVATE
    brisk_mutex.cpp detection.cpp pages.cpp posix/thread_storage.cpp threads.cpp
    web/files.cpp web/system.cpp web/tasks.cpp)
  plait_add_javascript(web/tasks.js)
  return()
endif()

# What differs between systems is in a folder for each, behind the headers of this one.
target_sources(plait_objects PRIVATE
  brisk_mutex.cpp
  detection.cpp
  files.cpp
  host_kernel.cpp
  library.cpp
  macos.cpp
  pages.cpp
  rocm.cpp
  task_threads.cpp
  thread_pool.cpp
  threads.cpp
  workspace.cpp
  x11.cpp
)
if(WIN32)
  set(system windows)
  set(basics windows/api.cpp windows/files.cpp windows/library.cpp windows/names.cpp)
  set(others objects.cpp)
else()
  set(system posix)
  set(basics posix/files.cpp posix/library.cpp)
  set(others deep_stack.cpp thread_storage.cpp)
endif()
list(APPEND others location.cpp pages.cpp process.cpp system.cpp threads.cpp win32.cpp)
list(TRANSFORM others PREPEND ${system}/)
target_sources(plait_objects PRIVATE ${basics} ${others})

# For the helper programs: os/helper.hpp, os/files.hpp, and SharedLibrary.
add_library(plait_helper_os STATIC EXCLUDE_FROM_ALL
  ../base/error.cpp files.cpp library.cpp macos.cpp ${basics} ${system}/helper.cpp)
target_include_directories(plait_helper_os PUBLIC
  "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(plait_helper_os PUBLIC plait_deps::fmt Threads::Threads ${CMAKE_DL_LIBS})
