target_sources(plait_objects PRIVATE generator.cpp hiprtc.cpp)

plait_add_helper(plait-hiprtc SOURCES
  helper.cpp
  ../cuda_like/rtc.cpp
  ../serve.cpp
  ../serial_type.cpp
  ../../base/error.cpp
  ../../base/data_type.cpp
  ../../os/posix/files.cpp
  ../../os/posix/library.cpp
)
target_link_libraries(plait-hiprtc PRIVATE plait_deps::fmt plait_deps::spirv Threads::Threads
  ${CMAKE_DL_LIBS})
