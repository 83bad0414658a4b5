# Static where there is a choice, so that an installation needs neither library.
if(WIN32 AND EXISTS "${PLAIT_DEPS}/build-windows")
  set(dlls "${PLAIT_DEPS}/build-windows/Library/bin")
  set(PLAIT_PNG_ARCHIVE "${dlls}/libpng16.dll") # Its archive is for MSVC alone.
  plait_add_program_dlls("${dlls}/libpng16.dll" "${dlls}/zlib.dll" "${dlls}/vcruntime140.dll")
else()
  find_library(PLAIT_PNG_ARCHIVE NAMES libpng16.a libpng16_static png16 libpng16 REQUIRED)
  find_library(PLAIT_ZLIB_ARCHIVE NAMES libz.a zlibstatic z zlib REQUIRED)
endif()
_plait_require_headers(png_headers png.h)

set(system posix)
if(WIN32)
  set(system windows)
endif()
# The examples write their pictures with it too.
add_library(plait_outputs STATIC outputs.cpp os/${system}.cpp)
target_include_directories(plait_outputs PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(plait_outputs PRIVATE plait_deps::fmt)
target_compile_options(plait_outputs PRIVATE -O0)

plait_add_program(plait_cli SOURCES
  array.cpp
  binding.cpp
  compile.cpp
  devices.cpp
  foreign.cpp
  literal.cpp
  main.cpp
  npy.cpp
  png.cpp
  run.cpp
  syntax.cpp
  textures.cpp
)
add_executable(plait::cli ALIAS plait_cli)
set_target_properties(plait_cli PROPERTIES OUTPUT_NAME plait EXPORT_NAME cli)
target_link_libraries(plait_cli PRIVATE plait_outputs plait_deps::cli11 plait_deps::json
  plait_deps::png_headers ${PLAIT_PNG_ARCHIVE} ${PLAIT_ZLIB_ARCHIVE})
install(TARGETS plait_cli EXPORT plait RUNTIME DESTINATION bin)

# Only these loop over data. The rest would take far longer to optimise than to run.
target_compile_options(plait_cli PRIVATE -O0)
set_source_files_properties(array.cpp npy.cpp textures.cpp PROPERTIES COMPILE_OPTIONS -O2)
