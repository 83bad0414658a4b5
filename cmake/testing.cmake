# Test programs and the environment that they run in.

find_package(GTest CONFIG HINTS "${PLAIT_DEPS}/test")
if(NOT TARGET GTest::gmock_main)
  message(FATAL_ERROR "GoogleTest with GoogleMock was not found. Run `scripts/deps.py test`, or "
    "configure with -DPLAIT_BUILD_TESTS=OFF.")
endif()

find_program(PLAIT_PYTHON python3 NO_CMAKE_PATH REQUIRED)

# lavapipe and the validation layer need their own libstdc++, and a process can load only one. This
# folder lets every program under test have it, without the rest of their libraries.
set(PLAIT_TEST_RUNTIME "${PROJECT_BINARY_DIR}/test-runtime")
file(MAKE_DIRECTORY "${PLAIT_TEST_RUNTIME}")
foreach(name libstdc++.so.6 libgcc_s.so.1)
  if(EXISTS "${PLAIT_DEPS}/test/lib/${name}")
    file(CREATE_LINK "${PLAIT_DEPS}/test/lib/${name}" "${PLAIT_TEST_RUNTIME}/${name}" SYMBOLIC)
  endif()
endforeach()
# The layer's manifest gives only the name of its library, which is on no search path.
set(layer "${PLAIT_DEPS}/test/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json")
if(EXISTS "${layer}")
  file(READ "${layer}" manifest)
  string(REPLACE "\"libVkLayer" "\"${PLAIT_DEPS}/test/lib/libVkLayer" manifest "${manifest}")
  file(WRITE "${PLAIT_TEST_RUNTIME}/validation.json" "${manifest}")
endif()
configure_file(cmake/test-env.in test-env @ONLY)

# An archive, so that a test links only the internals that it uses.
add_library(plait_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(plait_internal PUBLIC plait_objects)
add_dependencies(plait_internal plait_helpers)

# What every test shares. Unoptimised tests compile several times faster.
add_library(plait_test_options INTERFACE)
target_compile_options(plait_test_options INTERFACE -O0)
target_include_directories(plait_test_options INTERFACE tests)
target_link_libraries(plait_test_options INTERFACE GTest::gmock_main plait_deps::fmt)
if(NOT WIN32)
  target_link_options(plait_test_options INTERFACE LINKER:--allow-shlib-undefined)
endif()
if(PLAIT_CCACHE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options(plait_test_options INTERFACE -fpch-preprocess)
endif()

file(CONFIGURE OUTPUT test_headers.cpp CONTENT "")
add_library(plait_test_headers OBJECT "${PROJECT_BINARY_DIR}/test_headers.cpp")
target_link_libraries(plait_test_headers PRIVATE plait_test_options)
target_precompile_headers(plait_test_headers PRIVATE
  <gmock/gmock.h> <gtest/gtest.h> <algorithm> <array> <chrono> <filesystem> <fstream> <future>
  <numeric> <optional> <random> <span> <thread> <variant>)

# plait_add_test_command(NAME COMMAND...)
# Runs a command in the test environment. A message from Vulkan's validation layer fails it.
function(plait_add_test_command name)
  add_test(NAME ${name} COMMAND "${PROJECT_BINARY_DIR}/test-env" ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1200
    FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
endfunction()

# plait_add_test(NAME SOURCES FILE... [INTERNAL] [LIBRARIES TARGET...])
# A GoogleTest program. It sees the public API alone, or with INTERNAL all of src/.
function(plait_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg INTERNAL "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE
    $<IF:$<BOOL:${arg_INTERNAL}>,plait_internal,plait> ${arg_LIBRARIES} plait_test_options)
  target_precompile_headers(${name} REUSE_FROM plait_test_headers)
  if(NOT arg_INTERNAL)
    add_dependencies(${name} plait-trial)
  endif()
  plait_add_test_command(${name} $<TARGET_FILE:${name}>)
endfunction()

# plait_test_each_backend(NAME_test)
# Adds a CTest test NAME_BACKEND for each back end. One that is built must be present, but for CUDA,
# which nothing emulates.
function(plait_test_each_backend program)
  string(REGEX REPLACE "_test$" "" name ${program})
  set(PLAIT_WITH_CPU ON)
  foreach(devices cpu cuda? vulkan webgpu)
    string(REPLACE "?" "" backend ${devices})
    string(TOUPPER "PLAIT_WITH_${backend}" switch)
    if(${switch})
      plait_add_test_command(${name}_${backend}
        env PLAIT_TEST_DEVICES=${devices} $<TARGET_FILE:${program}>)
    endif()
  endforeach()
  if(PLAIT_WITH_CUDA)
    set_tests_properties(${name}_cuda PROPERTIES SKIP_REGULAR_EXPRESSION "(PASSED  .|Ran) 0 tests")
  endif()
  if(PLAIT_WITH_VULKAN) # The one message that is filtered out is wgpu's.
    set_tests_properties(${name}_vulkan PROPERTIES ENVIRONMENT VK_LAYER_MESSAGE_ID_FILTER=)
  endif()
endfunction()

# plait_add_conformance_test(NAME_test SOURCES FILE... [INTERNAL] [LIBRARIES TARGET...])
# A program on the fixture of tests/conformance, which is run on each back end.
function(plait_add_conformance_test program)
  cmake_parse_arguments(PARSE_ARGV 1 arg INTERNAL "" "SOURCES;LIBRARIES")
  add_executable(${program} ${arg_SOURCES})
  target_link_libraries(${program} PRIVATE plait_conformance
    $<IF:$<BOOL:${arg_INTERNAL}>,plait_internal,plait> ${arg_LIBRARIES})
  target_precompile_headers(${program} REUSE_FROM plait_test_headers)
  plait_test_each_backend(${program})
endfunction()
