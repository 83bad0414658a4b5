add_library(plait_heat STATIC heat.cpp)
target_include_directories(plait_heat PUBLIC .)
target_link_libraries(plait_heat PUBLIC plait::plait)
plait_embed(plait_heat heat heat.slang)

add_library(plait_heat_command_line STATIC command_line.cpp)
target_link_libraries(plait_heat_command_line PUBLIC plait_heat PRIVATE plait_deps::cli11
  plait_deps::fmt)

plait_add_program(plait-heat SOURCES main.cpp)
target_link_libraries(plait-heat PRIVATE plait_heat_command_line)

# The MPI of MPI_HOME, else the one of `scripts/deps.py test`, else the system's, if any.
if(NOT DEFINED MPI_HOME AND NOT DEFINED ENV{MPI_HOME} AND EXISTS "${PLAIT_DEPS}/mpi")
  set(MPI_HOME "${PLAIT_DEPS}/mpi")
endif()
set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Leave out MPI's old C++ bindings")
if(NOT PLAIT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  find_package(MPI QUIET COMPONENTS CXX)
endif()
if(MPI_CXX_FOUND)
  plait_add_program(plait-heat-mpi SOURCES mpi.cpp)
  target_link_libraries(plait-heat-mpi PRIVATE plait_heat_command_line MPI::MPI_CXX)
else()
  message(STATUS "Leaving out plait-heat-mpi: no MPI was found")
endif()
