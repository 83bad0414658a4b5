if(TARGET plait_heat)
  plait_add_test(heat_test SOURCES heat_test.cpp LIBRARIES plait_heat)
endif()
