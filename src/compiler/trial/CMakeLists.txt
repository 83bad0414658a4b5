# It links the library, so unlike plait_add_helper's programs it is built after that.
add_executable(plait-trial main.cpp ../serve.cpp)
target_link_libraries(plait-trial PRIVATE plait::plait plait_helper_os plait_deps::spirv)
plait_prepare_program(plait-trial)
set_target_properties(plait-trial PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PLAIT_OUTPUT}/${PLAIT_LIBEXEC}"
  INSTALL_RPATH "${PLAIT_ORIGIN}/../../lib"
  BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS plait-trial DESTINATION ${PLAIT_LIBEXEC})
