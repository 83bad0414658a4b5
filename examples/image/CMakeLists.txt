if(NOT TARGET plait_picture)
  return()
endif()

add_library(plait_landscape STATIC landscape.cpp)
target_include_directories(plait_landscape PUBLIC .)
target_link_libraries(plait_landscape PUBLIC plait_picture)

plait_add_program(plait-image SOURCES main.cpp)
target_link_libraries(plait-image PRIVATE plait_landscape)
plait_embed(plait-image image_kernels image.slang)
