# The installation, with its packages for CMake and pkg-config. It can be moved as a whole.

include(CMakePackageConfigHelpers)

if(SKBUILD) # A wheel would hold a copy of the library for each link to it.
  set_property(TARGET plait PROPERTY VERSION)
  install(TARGETS plait EXPORT plait RUNTIME DESTINATION bin ARCHIVE DESTINATION lib
    LIBRARY DESTINATION lib NAMELINK_SKIP)
else()
  install(TARGETS plait EXPORT plait RUNTIME DESTINATION bin ARCHIVE DESTINATION lib
    LIBRARY DESTINATION lib)
  configure_file(cmake/plait.pc.in plait.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/plait.pc" DESTINATION lib/pkgconfig)
endif()
install(DIRECTORY include/ DESTINATION include)
install(EXPORT plait NAMESPACE plait:: FILE targets.cmake DESTINATION lib/cmake/plait)
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  cmake/plait-config.cmake "${PROJECT_BINARY_DIR}/plait-config-version.cmake"
  cmake/embed.cmake cmake/kernels.cmake
  DESTINATION lib/cmake/plait)

# The licences of the packages that NOTICE.md lists as compiled in or shipped, which scripts/deps.py
# keeps. Whoever supplies a dependency from elsewhere has its licence there too.
set(licenses share/licenses/plait)
install(FILES LICENSE NOTICE.md DESTINATION ${licenses})
set(packages cli11 fmt libhwy libpng libvulkan-headers libvulkan-loader libvulkan-volk-dev
  nlohmann_json nvidia_nvtx slangtorch spirv-headers spirv-tools vulkan-memory-allocator wgpu xxhash
  zlib)
# What is linked into Slang and wgpu-native. `scripts/deps.py wheel` brings these.
list(APPEND packages fast_float libcmark-gfm0.29.0.gfm.6 librust-dlib-dev librust-wayland-sys-dev lz4-c
  miniz rust-gdb unordered_dense wgpu-native)
if(PLAIT_WITH_CUDA)
  list(APPEND packages nvidia_cuda_nvrtc nvidia_cuda_runtime)
endif()
if(WIN32)
  list(APPEND packages gcc_impl_win-64 libzlib vc14_runtime)
endif()
if(SKBUILD OR (WIN32 AND PLAIT_BUILD_PYTHON))
  list(APPEND packages dlpack nanobind)
  # nanobind's wheel has this licence only at the head of the source.
  set(header "${PLAIT_DEPS}/nanobind/nanobind/ext/robin_map/include/tsl/robin_map.h")
  if(EXISTS "${header}")
    file(READ "${header}" text)
    string(REGEX REPLACE "\n#ifndef.*" "\n" text "${text}")
    file(WRITE "${PROJECT_BINARY_DIR}/robin-map.txt" "${text}")
    install(FILES "${PROJECT_BINARY_DIR}/robin-map.txt" DESTINATION ${licenses}/nanobind)
  endif()
endif()
foreach(package IN LISTS packages)
  foreach(table IN LISTS PLAIT_DEPS_TABLES ITEMS notices debian-notices)
    set(folder "${PLAIT_DEPS}/${table}/licenses/${package}")
    if(EXISTS "${folder}")
      install(DIRECTORY "${folder}" DESTINATION ${licenses})
    endif()
  endforeach()
endforeach()
