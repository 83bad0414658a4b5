# scripts/test-browser runs these. A native build has only the compiler that their page asks, and
# a driver for Chromium.
if(NOT EMSCRIPTEN)
  add_executable(plait-remote-compiler remote_compiler.cpp)
  target_include_directories(plait-remote-compiler PRIVATE ..)
  target_link_libraries(plait-remote-compiler PRIVATE plait_internal)
  if(CMAKE_SYSTEM_NAME STREQUAL Linux AND PLAIT_WITH_VULKAN)
    add_library(plait-lavapipe-driver MODULE lavapipe_driver.cpp)
    target_link_libraries(plait-lavapipe-driver PRIVATE plait_deps::vulkan)
    target_link_options(plait-lavapipe-driver PRIVATE -Wl,-Bsymbolic)
    set_target_properties(plait-lavapipe-driver PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY "${PLAIT_OUTPUT}/tools")
  endif()
  return()
endif()

set(gtest "${PLAIT_DEPS}/googletest/googletest")
add_library(plait_gtest STATIC "${gtest}/googletest/src/gtest-all.cc"
  "${gtest}/googlemock/src/gmock-all.cc")
target_include_directories(plait_gtest SYSTEM PUBLIC "${gtest}/googletest/include"
  "${gtest}/googlemock/include" PRIVATE "${gtest}/googletest" "${gtest}/googlemock")
target_compile_options(plait_gtest PUBLIC -O0 PRIVATE -w)

# The files that are left out test processes, threads, the CPU or the compiler itself.
# left_out.txt has the single tests.
set(tests "${PROJECT_SOURCE_DIR}/tests")
file(GLOB sources CONFIGURE_DEPENDS
  "${tests}/conformance/*_test.cpp" "${tests}/graphics/*_test.cpp" "${tests}/ops/*_test.cpp")
list(FILTER sources EXCLUDE REGEX
  "/(array_functions|cpu_paths|extreme_code|lost_work|process|stress)_test[.]cpp$")
plait_add_page(tests HTML index.html SOURCES ${sources} ../common/posix.cpp ../conformance/fixture.cpp ../ops/arrays.cpp
  ../checked/reports_test.cpp main.cpp operations_test.cpp page_test.cpp remote_module.cpp rules_test.cpp)
target_include_directories(tests PRIVATE .. $<TARGET_PROPERTY:plait_objects,INCLUDE_DIRECTORIES>)
get_property(ops_files GLOBAL PROPERTY PLAIT_OPS_FILES)
list(REMOVE_DUPLICATES ops_files)
list(JOIN ops_files " " ops_files)
target_compile_definitions(tests PRIVATE PLAIT_OPS_FILES="${ops_files}")
target_link_libraries(tests PRIVATE plait_gtest plait_deps::fmt)
target_compile_options(tests PRIVATE -fexperimental-library) # For std::jthread.
target_link_options(tests PRIVATE -O1 -sASSERTIONS=0 -sEXIT_RUNTIME -sSTACK_SIZE=4MB)
plait_embed(tests common ../conformance/common.slang)
plait_embed(tests graphics ../graphics/graphics.slang)
plait_embed(tests reports_kernels ../checked/reports.slang)
