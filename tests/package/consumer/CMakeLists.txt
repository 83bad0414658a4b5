cmake_minimum_required(VERSION 3.21)
project(consumer CXX)

if(URL)
  include(subproject.cmake)
else()
  find_package(plait 0.1 REQUIRED)
endif()
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE plait::plait)
plait_add_kernels(consumer saxpy.slang TARGETS cpu)

set_target_properties(consumer PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS consumer)
