plait_add_conformance_test(conformance_neural_test SOURCES layer_test.cpp)
plait_embed(conformance_neural_test layers layers.slang)

if(TARGET plait-neural)
  plait_add_test(neural_example_test SOURCES example_test.cpp LIBRARIES plait_picture)
  add_dependencies(neural_example_test plait-neural)
endif()
