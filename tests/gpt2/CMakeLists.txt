if(NOT TARGET plait-gpt2)
  return()
endif()

plait_add_conformance_test(conformance_gpt2_test SOURCES random_test.cpp LIBRARIES plait_gpt2)
plait_add_test_command(gpt2_program "${PLAIT_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/program_test.py")

# It needs a model, which against-transformers fetches; a run without one skips.
add_executable(gpt2_transformers_test transformers_test.cpp)
target_link_libraries(gpt2_transformers_test PRIVATE plait_conformance plait_gpt2_folder
  plait_deps::json)
target_precompile_headers(gpt2_transformers_test REUSE_FROM plait_test_headers)
plait_add_test_command(gpt2_transformers "${CMAKE_CURRENT_SOURCE_DIR}/against-transformers")
