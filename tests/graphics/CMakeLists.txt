plait_add_conformance_test(conformance_graphics_test SOURCES
  order_test.cpp render_test.cpp seam_test.cpp texture_test.cpp)
plait_embed(conformance_graphics_test graphics graphics.slang)
