# The Python package. A build tree has all of it in python/plait; a wheel takes only the module from
# here, and holds an installation of the library beside it.

if(NOT DEFINED Python_EXECUTABLE)
  find_program(Python_EXECUTABLE python3 NO_CMAKE_PATH)
endif()
if(CMAKE_CROSSCOMPILING) # For Windows, and any Python from 3.12 on.
  set(Python_VERSION 3.12)
  set(Python_INCLUDE_DIRS "${PLAIT_DEPS}/python-windows/include")
  set(Python_LIBRARY_DIRS "${PLAIT_DEPS}/python-windows/libs")
  if(EXISTS "${Python_INCLUDE_DIRS}")
    set(Python_FOUND ON)
  endif()
else()
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
endif()
find_path(PLAIT_NANOBIND nanobind/src/nb_combined.cpp HINTS "${PLAIT_DEPS}/nanobind" ${Python_SITELIB})
if(NOT Python_FOUND OR NOT PLAIT_NANOBIND OR NOT TARGET plait_deps::dlpack)
  set(level STATUS)
  if(SKBUILD)
    set(level FATAL_ERROR)
  endif()
  message(${level} "The Python package needs the headers of Python 3.11 or later, and nanobind and "
    "DLPack from `scripts/deps.py extras`")
  return()
endif()
set(nanobind "${PLAIT_NANOBIND}/nanobind")

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
set_source_files_properties(src/arguments.cpp src/arrays.cpp src/call.cpp src/callee.cpp
  src/dispatch.cpp src/dlpack_import.cpp src/functions.cpp src/values.cpp
  PROPERTIES COMPILE_OPTIONS -O2)

# _plait_add_python_module(TARGET FOLDER HEADERS ABI)
# nanobind_add_module knows of one Python, and staging builds for a second.
function(_plait_add_python_module target folder headers abi)
  add_library(${target}_nanobind OBJECT EXCLUDE_FROM_ALL "${nanobind}/src/nb_combined.cpp")
  set_target_properties(${target}_nanobind PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target}_nanobind SYSTEM
    PUBLIC ${headers} "${nanobind}/include" PRIVATE "${nanobind}/ext/robin_map/include")
  target_compile_definitions(${target}_nanobind PRIVATE NB_BUILD NB_COMPACT_ASSERTIONS)
  target_compile_options(${target}_nanobind PUBLIC $<$<NOT:$<BOOL:${MSVC}>>:-fno-strict-aliasing>
    PRIVATE -O2 -w)
  if(abi STREQUAL abi3)
    target_compile_definitions(${target}_nanobind PUBLIC Py_LIMITED_API=0x030C0000)
  endif()

  add_library(${target} MODULE ${sources})
  target_link_libraries(${target} PRIVATE plait::plait ${target}_nanobind plait_deps::dlpack
    plait_deps::fmt)
  target_compile_definitions(${target} PRIVATE NB_DOMAIN=plait)
  target_compile_options(${target} PRIVATE -Os)
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME _core SUFFIX .${abi}.so
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}/plait"
    INSTALL_RPATH "$ORIGIN/lib")
  if(WIN32) # With MSVC, Python's headers name the library themselves.
    set_target_properties(${target} PROPERTIES SUFFIX .pyd)
    target_link_directories(${target} PRIVATE ${Python_LIBRARY_DIRS})
    target_link_libraries(${target} PRIVATE
      "$<$<BOOL:${MINGW}>:$<IF:$<STREQUAL:${abi},abi3>,python3,${Python_LIBRARIES}>>")
  endif()
endfunction()

set(abi abi3)
if(Python_VERSION VERSION_LESS 3.12)
  set(abi ${Python_SOABI})
endif()
_plait_add_python_module(plait_python python "${Python_INCLUDE_DIRS}" ${abi})
if(SKBUILD)
  install(TARGETS plait_python LIBRARY DESTINATION .)
  if(LINUX)
    foreach(target plait plait_python)
      target_sources(${target} PRIVATE older_libstdcxx.cpp)
      target_link_options(${target} PRIVATE
        LINKER:--wrap=_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE)
    endforeach()
  endif()
  return()
endif()

if(WIN32) # It has no links to make a package in the build tree with.
  add_custom_target(wheel
    COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/windows_wheel.py" "${CMAKE_COMMAND}"
      "${PROJECT_BINARY_DIR}" $<TARGET_FILE:plait_python> ${PROJECT_VERSION}
    DEPENDS plait_python plait_cli plait-trial plait_ops_kernels
    VERBATIM)
  return()
endif()

# For scripts/stage, which installs these headers.
_plait_add_python_module(plait_python_staged python-staged "${PLAIT_DEPS}/python/include/python3.12" abi3)
set_target_properties(plait_python_staged PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)

file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/plait")
file(CREATE_LINK ../../bin "${CMAKE_CURRENT_BINARY_DIR}/plait/bin" SYMBOLIC)
file(GLOB files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" plait/*.py plait/*.pyi plait/py.typed)
foreach(file IN LISTS files)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${file}" "${CMAKE_CURRENT_BINARY_DIR}/${file}" SYMBOLIC)
endforeach()

add_custom_target(plait_python_stubs
  COMMAND ${CMAKE_COMMAND} -E env "PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}:${PLAIT_NANOBIND}:${PLAIT_DEPS}/numpy"
    "${Python_EXECUTABLE}" -P "${CMAKE_CURRENT_SOURCE_DIR}/stubs.py"
  DEPENDS plait_python
  VERBATIM)
