list(APPEND CMAKE_PREFIX_PATH "${PLAIT_DEPS}/obj")
_plait_find_headers(obj tiny_obj_loader.h)
if(NOT TARGET plait_picture OR NOT PLAIT_WITH_VULKAN)
  return()
elseif(missing_obj)
  message(STATUS "Leaving out the path tracer: it needs tinyobjloader, from `scripts/deps.py extras`")
  return()
endif()

# It names no Plait library, so that the benchmark can link it with the static one.
add_library(plait_pathtrace STATIC obj.cpp obj_library.cpp obj_text.cpp scene.cpp tracer.cpp)
target_include_directories(plait_pathtrace PUBLIC . "${PROJECT_SOURCE_DIR}/include")
# Surveyors' coordinates differ only in digits that a float lacks.
target_compile_definitions(plait_pathtrace PRIVATE TINYOBJLOADER_USE_DOUBLE)
target_link_libraries(plait_pathtrace PUBLIC plait_picture PRIVATE plait_deps::obj plait_deps::fmt)
set_source_files_properties(obj_library.cpp PROPERTIES COMPILE_OPTIONS -O1)
plait_embed(plait_pathtrace pathtrace_shaders pathtrace.slang)

plait_add_program(plait-pathtrace SOURCES main.cpp)
target_link_libraries(plait-pathtrace PRIVATE plait_pathtrace plait::plait)
