target_sources(plait_objects PRIVATE context.cpp provider.cpp runtime.cpp)
set_property(SOURCE "${PROJECT_SOURCE_DIR}/src/core/device/registry.cpp"
  TARGET_DIRECTORY plait_objects APPEND PROPERTY COMPILE_DEFINITIONS PLAIT_HAS_ROCM)
