if(NOT TARGET plait_picture)
  return()
endif()

plait_add_program(plait-neural SOURCES main.cpp)
target_link_libraries(plait-neural PRIVATE plait_picture)
plait_embed(plait-neural neural_kernels neural.slang)
