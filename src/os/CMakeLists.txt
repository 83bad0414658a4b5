target_sources(plait_objects PRIVATE
  brisk_mutex.cpp
  detection.cpp
  host_kernel.cpp
  macos.cpp
  posix/deep_stack.cpp
  posix/files.cpp
  posix/library.cpp
  posix/location.cpp
  posix/pages.cpp
  posix/process.cpp
  posix/system.cpp
  posix/threads.cpp
  posix/win32.cpp
  thread_pool.cpp
  threads.cpp
  x11.cpp
)
