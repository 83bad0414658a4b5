if(TARGET plait_heat)
  plait_add_test(heat_test SOURCES heat_test.cpp LIBRARIES plait_heat)
endif()
if(TARGET plait-heat-mpi)
  plait_add_test_command(heat_mpi_test env "MPIEXEC=${MPIEXEC_EXECUTABLE}"
    "${PLAIT_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/mpi_test.py")
elseif(TARGET plait_heat AND EXISTS "${PLAIT_DEPS}/mpi" AND NOT PLAIT_SANITIZE
       AND NOT CMAKE_CROSSCOMPILING)
  message(WARNING "Leaving out heat_mpi_test: MPI is installed, but could not be used")
endif()
