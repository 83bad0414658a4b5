plait_add_conformance_test(conformance_neural_test SOURCES layer_test.cpp)
plait_embed(conformance_neural_test layers layers.slang)

if(TARGET plait-neural)
  plait_add_test_command(neural_example $<TARGET_FILE:plait-neural> --size 32x18 -o neural.png)
endif()
