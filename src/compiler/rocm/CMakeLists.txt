target_sources(plait_objects PRIVATE generator.cpp hiprtc.cpp)

plait_add_helper(plait-hiprtc SOURCES
  helper.cpp
  ../cuda_like/rtc.cpp
  ../serve.cpp
  ../serial_type.cpp
  ../../base/data_type.cpp
)
target_link_libraries(plait-hiprtc PRIVATE plait_deps::spirv)
