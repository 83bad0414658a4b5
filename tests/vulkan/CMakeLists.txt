plait_add_test(vulkan_test INTERNAL SOURCES device_test.cpp foreign_forms_test.cpp foreign_test.cpp
  labels_test.cpp lowering_test.cpp raster_test.cpp reuse_test.cpp slang_test.cpp)
add_dependencies(vulkan_test plait-trial)

plait_embed_glsl(vulkan_test saxpy_1_0 shaders/saxpy.comp)
plait_embed_glsl(vulkan_test saxpy_1_6 shaders/saxpy.comp --target-env vulkan1.3 -gVS)
plait_embed_glsl(vulkan_test swap_1_0 shaders/swap.comp)
plait_embed_glsl(vulkan_test swap_1_6 shaders/swap.comp --target-env vulkan1.3)
plait_embed_glsl(vulkan_test indices_1_0 shaders/indices.comp)
plait_embed_glsl(vulkan_test indices_1_6 shaders/indices.comp --target-env vulkan1.3)
plait_embed_glsl(vulkan_test edge shaders/edge.comp)
plait_embed_glsl(vulkan_test language shaders/language.comp --target-env vulkan1.1)
plait_embed_glsl(vulkan_test language_model shaders/language.comp --target-env vulkan1.3 -DMODEL)
plait_embed_glsl(vulkan_test declared shaders/declared.comp)
plait_embed_glsl(vulkan_test pictures shaders/pictures.comp)
plait_embed_glsl(vulkan_test place shaders/place.comp --target-env vulkan1.1)
plait_embed_glsl(vulkan_test total shaders/total.comp --target-env vulkan1.2)
plait_embed_glsl(vulkan_test odd_matrices shaders/matrices.comp --target-env vulkan1.3 -DSIDE=3)
plait_embed_glsl(vulkan_test odd_copy shaders/matrices.comp --target-env vulkan1.3 -DSIDE=3 -DCOPY)
plait_embed_glsl(vulkan_test matrices_8 shaders/matrices.comp --target-env vulkan1.3 -DSIDE=8)
plait_embed_glsl(vulkan_test matrices_16 shaders/matrices.comp --target-env vulkan1.3 -DSIDE=16)
plait_embed_glsl(vulkan_test too_much_shared shaders/demanding.comp -DSHARED)
plait_embed_glsl(vulkan_test with_image shaders/demanding.comp -DIMAGE)
plait_embed_glsl(vulkan_test with_clock shaders/demanding.comp)

# A deliberate hazard shows that the layer is on, and that its messages fail a test.
foreach(name vulkan_hazard_is_reported vulkan_hazard_fails_a_test)
  plait_add_test_command(${name} $<TARGET_FILE:vulkan_test>
    --gtest_also_run_disabled_tests --gtest_filter=*ProvokesAHazard)
endforeach()
set_tests_properties(vulkan_hazard_is_reported PROPERTIES FAIL_REGULAR_EXPRESSION "FAILED"
  PASS_REGULAR_EXPRESSION "SYNC-HAZARD-WRITE-AFTER-WRITE.*PASSED")
set_tests_properties(vulkan_hazard_fails_a_test PROPERTIES WILL_FAIL ON)

# The test environment mutes one rule that wgpu-native's SPIR-V breaks. Ours has to keep it.
set_tests_properties(vulkan_test PROPERTIES ENVIRONMENT VK_LAYER_MESSAGE_ID_FILTER=)
