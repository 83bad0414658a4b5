plait_add_test_command(docs_pages_test env PLAIT_TEST_PYTHON=$<TARGET_EXISTS:plait_python>
  "${PLAIT_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/pages_test.py" "${PROJECT_BINARY_DIR}")
plait_add_test_command(docs_publish_test
  "${PLAIT_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/publish_test.py")

if(NOT PLAIT_WITH_VULKAN)
  return()
elseif(NOT TARGET plait_deps::glfw)
  message(WARNING "Leaving out the manual's C++ blocks: one needs GLFW's header")
  return()
endif()

set(blocks "${CMAKE_CURRENT_BINARY_DIR}/blocks")
set(slang "${blocks}/readme/saxpy.slang")
set(glsl "${blocks}/vulkan/saxpy.glsl")
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/docs/*.md")
add_custom_command(OUTPUT "${blocks}/blocks.inc" "${slang}" "${glsl}"
  COMMAND "${PLAIT_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/extract.py" "${blocks}"
  DEPENDS extract.py manual.py "${PROJECT_SOURCE_DIR}/README.md" ${pages}
  COMMENT "Extracting the manual's code"
  VERBATIM)
add_custom_target(docs_blocks DEPENDS "${blocks}/blocks.inc")

plait_add_conformance_test(conformance_docs_test SOURCES fixture.cpp graphics_test.cpp
  kernels_test.cpp lists_test.cpp ops_test.cpp)
target_include_directories(conformance_docs_test PRIVATE "${blocks}")
# The blocks that need a window are never linked.
target_include_directories(conformance_docs_test SYSTEM PRIVATE
  $<TARGET_PROPERTY:plait_deps::glfw,INTERFACE_INCLUDE_DIRECTORIES>
  $<TARGET_PROPERTY:plait_deps::vulkan,INTERFACE_INCLUDE_DIRECTORIES>)
plait_add_kernels(conformance_docs_test "${slang}")
plait_embed_glsl(conformance_docs_test docs_saxpy "${glsl}" -S comp)
add_dependencies(conformance_docs_test_kernels_saxpy docs_blocks)
add_dependencies(plait_docs_saxpy_spirv docs_blocks)

# lavapipe has every feature that a page needs, so no block may be skipped for want of one.
set_property(TEST conformance_docs_vulkan APPEND PROPERTY FAIL_REGULAR_EXPRESSION "the device lacks")
