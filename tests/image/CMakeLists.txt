if(TARGET plait-image)
  plait_add_test(image_test SOURCES image_test.cpp LIBRARIES plait_landscape)
  add_dependencies(image_test plait-image)
endif()
