add_library(plait_heat STATIC heat.cpp)
target_include_directories(plait_heat PUBLIC .)
target_link_libraries(plait_heat PUBLIC plait::plait)
plait_embed(plait_heat heat heat.slang)

plait_add_program(plait-heat SOURCES main.cpp)
target_link_libraries(plait-heat PRIVATE plait_heat deps::cli11)
