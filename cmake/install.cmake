# The package that find_package(plait) finds. It can be moved as a whole.

include(CMakePackageConfigHelpers)

install(TARGETS plait EXPORT plait LIBRARY DESTINATION lib)
install(DIRECTORY include/plait DESTINATION include)
install(EXPORT plait NAMESPACE plait:: FILE targets.cmake DESTINATION lib/cmake/plait)
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  cmake/plait-config.cmake "${PROJECT_BINARY_DIR}/plait-config-version.cmake"
  cmake/embed.cmake cmake/kernels.cmake
  DESTINATION lib/cmake/plait)
