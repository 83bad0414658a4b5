target_link_libraries(plait_objects PUBLIC plait_deps::spirv)
plait_add_folders(*)
