# Sets PLAIT_DEPS. Whoever builds Plait through FetchContent or pip never sees the checkout, so for
# them this also runs scripts/deps.py.

set(fetch OFF)
if(SKBUILD OR NOT PROJECT_IS_TOP_LEVEL)
  set(fetch ON)
endif()
option(PLAIT_FETCH_DEPS "Install the library's dependencies into PLAIT_DEPS while configuring" ${fetch})

set(folder "${PROJECT_SOURCE_DIR}/.deps")
if(PLAIT_FETCH_DEPS AND NOT EXISTS "${folder}")
  set(folder "${PROJECT_BINARY_DIR}/deps") # The sources may be read-only.
endif()
set(PLAIT_DEPS "${folder}" CACHE PATH "Where scripts/deps.py puts the dependencies")

# _plait_fetch(TABLE...)
# With PLAIT_FETCH_DEPS, installs those tables of scripts/pins.toml.
function(_plait_fetch)
  if(NOT PLAIT_FETCH_DEPS)
    return()
  endif()
  if(SKBUILD)
    set(python "${Python_EXECUTABLE}")
  else() # FindPython would leave its results in the parent project's cache.
    find_program(python NAMES python3.14 python3.13 python3.12 python3.11 python3 NAMES_PER_DIR
      NO_CACHE NO_CMAKE_PATH)
  endif()
  set(scripts "${PROJECT_SOURCE_DIR}/scripts")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${scripts}/pins.toml"
    "${scripts}/pins.lock")
  execute_process(COMMAND "${python}" "${scripts}/deps.py" --into "${PLAIT_DEPS}" --only ${ARGN}
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "Plait's dependencies could not be installed, which takes Python 3.11 or "
      "later with pip, and a network. To use your own, list them in CMAKE_PREFIX_PATH and set "
      "PLAIT_FETCH_DEPS=OFF.")
  endif()
endfunction()
