target_sources(plait_objects PRIVATE
  arithmetic.cpp
  atomics.cpp
  buffers.cpp
  compile.cpp
  entry.cpp
  flattening.cpp
  generator.cpp
  images.cpp
  printer.cpp
  program.cpp
  values.cpp
  variables.cpp
  waves.cpp
  workarounds.cpp
)
if(NOT WIN32)
  return()
endif()

target_sources(plait_objects PRIVATE helper/compilers.cpp)
plait_add_helper(plait-hlsl SOURCES
  helper/compilers.cpp
  helper/main.cpp
  ../serve.cpp
  ../serial_type.cpp
  ../../base/data_type.cpp
)
target_link_libraries(plait-hlsl PRIVATE plait_deps::spirv)

# Without DXC, a device with shader model 6 loads only bundles. Windows has its own FXC.
find_path(PLAIT_DXC dxcompiler.dll HINTS "${PLAIT_DEPS}/dxc/bin" NO_CMAKE_FIND_ROOT_PATH)
if(PLAIT_DXC)
  plait_add_support_files("${PLAIT_DXC}/dxcompiler.dll")
endif()
if(CMAKE_CROSSCOMPILING AND EXISTS "${PLAIT_DEPS}/fxc")
  plait_add_support_files(BUILD_ONLY "${PLAIT_DEPS}/fxc/bin/d3dcompiler_47.dll")
endif()
