# A user's program in C, with Emscripten's checks on. Its bundle is a file.
cmake_minimum_required(VERSION 3.21)
project(c_page C)

find_package(plait 0.1 REQUIRED)
set(source "${PROJECT_SOURCE_DIR}/../../../examples/browser/saxpy/saxpy.slang")
add_custom_command(OUTPUT saxpy.plait DEPENDS "${source}"
  COMMAND plait::cli compile "${source}" --target wgsl -o saxpy.plait)
add_executable(main main.c saxpy.plait)
target_link_libraries(main PRIVATE plait::plait)
target_link_options(main PRIVATE --embed-file=saxpy.plait -sASSERTIONS=2 -sEXIT_RUNTIME)
configure_file(../index.html index.html COPYONLY)
