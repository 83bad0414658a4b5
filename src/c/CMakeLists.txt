target_sources(plait_objects PRIVATE
  arguments.cpp
  boundary.cpp
  buffers.cpp
  commands.cpp
  completion.cpp
  devices.cpp
  kernels.cpp
)
