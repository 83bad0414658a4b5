# The library under Emscripten: an archive with the WebGPU back end, and without the compiler or the
# CPU. A native build's programs compile its kernels.

if(NOT PLAIT_PRECOMPILER)
  message(FATAL_ERROR "A build for the browser needs PLAIT_PRECOMPILER, the path of "
    "tools/plait-precompile in a native build of the same sources. scripts/build-browser makes both.")
endif()
cmake_path(SET plait_cli_folder NORMALIZE "${PLAIT_PRECOMPILER}/../../bin")
include(cmake/browser/native_cli.cmake)

# Only headers are needed, and those are the same for every system.
_plait_fetch(build wgpu)
foreach(header fmt/base.h xxhash.h spirv/unified1/spirv.hpp11 wgpu.h)
  string(MAKE_C_IDENTIFIER "PLAIT_${header}_DIR" variable)
  find_path(${variable} ${header} HINTS "${PLAIT_DEPS}/build/include" "${PLAIT_DEPS}/wgpu/include"
    NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  list(APPEND header_folders "${${variable}}")
endforeach()
foreach(name fmt webgpu)
  add_library(plait_deps::${name} INTERFACE IMPORTED)
  target_include_directories(plait_deps::${name} INTERFACE ${header_folders})
endforeach()
# Locales would add a fifth to the size of a page.
target_compile_definitions(plait_deps::fmt INTERFACE FMT_USE_LOCALE=0)
set(PLAIT_WITH_WEBGPU ON)
foreach(backend CUDA VULKAN ROCM D3D12)
  set(PLAIT_WITH_${backend} OFF)
endforeach()

add_compile_options(-fwasm-exceptions)
add_library(plait_objects OBJECT cmake/fmt.cpp)
set_source_files_properties(cmake/fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(plait_objects PUBLIC include src)
target_link_libraries(plait_objects PUBLIC plait_deps::fmt)
target_compile_options(plait_objects PRIVATE $<$<CONFIG:Release>:-Os>) # A page is downloaded.
add_library(plait_ops_bundles OBJECT)

add_library(plait STATIC $<TARGET_OBJECTS:plait_objects> $<TARGET_OBJECTS:plait_ops_bundles>
  $<TARGET_OBJECTS:plait_built_in_code>)
add_library(plait::plait ALIAS plait)
set_target_properties(plait PROPERTIES LINKER_LANGUAGE CXX)
target_compile_features(plait PUBLIC cxx_std_20)
target_include_directories(plait PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_options(plait INTERFACE -fwasm-exceptions)
target_link_options(plait INTERFACE
  -fwasm-exceptions -sJSPI -Wno-experimental -sALLOW_MEMORY_GROWTH -sDEFAULT_TO_CXX)

# plait_add_javascript(FILE)
# A JavaScript library of Emscripten's, which every page is linked with.
function(plait_add_javascript file)
  cmake_path(ABSOLUTE_PATH file)
  cmake_path(GET file FILENAME name)
  set(path "$<BUILD_INTERFACE:${file}>$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/lib/plait/${name}>")
  target_link_options(plait INTERFACE "--js-library=${path}")
  set_property(TARGET plait APPEND PROPERTY INTERFACE_LINK_DEPENDS "$<BUILD_INTERFACE:${file}>")
  install(FILES "${file}" DESTINATION lib/plait)
endfunction()

plait_add_folders(src/base src/os src/schedule src/memory src/backends/common src/backends/webgpu
  src/core src/ops src/c)
get_target_property(sources plait_objects SOURCES)
list(FILTER sources EXCLUDE REGEX "/src/(core/fuse/.*|core/lower/fusion|ops/fusible)[.]cpp$")
set_property(TARGET plait_objects PROPERTY SOURCES ${sources})
# What loads a bundle, links its stages, and reads what its kernels report.
target_sources(plait_objects PRIVATE
  src/compiler/bundle/format.cpp
  src/compiler/bundle/load.cpp
  src/compiler/bundle/targets.cpp
  src/compiler/cpu/instruction_sets.cpp
  src/compiler/link.cpp
  src/compiler/no_compiler.cpp
  src/compiler/no_sources.cpp
  src/compiler/serial.cpp
  src/compiler/serial_type.cpp
  src/compiler/wgsl/relocate.cpp
  src/core/lower/no_fusion.cpp
  src/shader/checked.cpp
  src/shader/limits.cpp
  src/shader/precondition.cpp
  src/shader/print_format.cpp
  src/shader/printing.cpp
)
set_source_files_properties(src/compiler/no_sources.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

include(CMakePackageConfigHelpers)
cmake_path(GET PLAIT_CLI PARENT_PATH plait_cli_folder)
configure_file(cmake/browser/plait-config.cmake.in plait-config.cmake @ONLY)
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS plait EXPORT plait ARCHIVE DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)
install(EXPORT plait NAMESPACE plait:: FILE targets.cmake DESTINATION lib/cmake/plait)
install(FILES
  "${PROJECT_BINARY_DIR}/plait-config.cmake" "${PROJECT_BINARY_DIR}/plait-config-version.cmake"
  cmake/browser/native_cli.cmake cmake/embed.cmake cmake/kernels.cmake
  DESTINATION lib/cmake/plait)
install(FILES LICENSE NOTICE.md DESTINATION share/licenses/plait)
foreach(package build/licenses/fmt build/licenses/xxhash wgpu/licenses/wgpu)
  install(DIRECTORY "${PLAIT_DEPS}/${package}" DESTINATION share/licenses/plait OPTIONAL)
endforeach()

# plait_add_page(NAME HTML FILE SOURCES FILE...)
# A program and its page, in the folder pages/NAME.
function(plait_add_page name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" HTML SOURCES)
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE plait::plait)
  target_link_options(${name} PRIVATE -sENVIRONMENT=web)
  set(folder "${PROJECT_BINARY_DIR}/pages/${name}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${folder}" OUTPUT_NAME main)
  configure_file(${arg_HTML} "${folder}/index.html" COPYONLY)
endfunction()

if(PLAIT_BUILD_EXAMPLES)
  plait_add_folders(examples/particles)
endif()
if(PLAIT_BUILD_BENCHMARKS)
  plait_add_folders(bench/browser)
endif()
if(PLAIT_BUILD_TESTS)
  plait_add_folders(tests/browser)
endif()
if(PLAIT_UNITY)
  plait_unite("${PROJECT_SOURCE_DIR}")
endif()
