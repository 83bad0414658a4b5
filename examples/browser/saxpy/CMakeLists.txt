cmake_minimum_required(VERSION 3.21)
project(saxpy CXX)

find_package(plait 0.1 REQUIRED)
add_executable(saxpy main.cpp)
target_link_libraries(saxpy PRIVATE plait::plait)
plait_add_kernels(saxpy saxpy.slang)
configure_file(index.html index.html COPYONLY)
