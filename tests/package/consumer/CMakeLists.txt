cmake_minimum_required(VERSION 3.21)
project(consumer CXX)

find_package(plait 0.1 REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE plait::plait)
plait_add_kernels(consumer scale.slang TARGETS cpu)
