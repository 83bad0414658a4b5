target_sources(plait_objects PRIVATE
  code.cpp
  generator.cpp
  mend.cpp
  relocate.cpp
)
plait_embed(plait_objects spirv_heap heap.slang)
