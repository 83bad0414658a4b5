plait_add_program(plait_bench SOURCES harness.cpp chains.cpp)
target_link_libraries(plait_bench PRIVATE plait_deps::cli11 plait_deps::json ${CMAKE_DL_LIBS})
plait_embed(plait_bench chains chains.slang)

# Each adds one family of rows.
file(GLOB families CONFIGURE_DEPENDS *.cmake)
foreach(family IN LISTS families)
  include(${family})
endforeach()
