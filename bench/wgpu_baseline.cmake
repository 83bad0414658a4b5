# The target plait_wgpu_baseline, for the rows that compare with wgpu-native.
if(PLAIT_WITH_WEBGPU)
  add_library(plait_wgpu_baseline STATIC wgpu_baseline.cpp wgpu_device.cpp wgpu_draws.cpp)
  target_link_libraries(plait_wgpu_baseline PRIVATE plait_deps::webgpu wgpu_native)
  target_link_directories(plait_wgpu_baseline INTERFACE "${PROJECT_BINARY_DIR}/${PLAIT_LIBEXEC}")
  set_property(TARGET plait_bench APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../${PLAIT_LIBEXEC}")
endif()
