target_sources(plait_objects PRIVATE
  generator.cpp
  mend.cpp
  pointers.cpp
  rewrite.cpp
  words.cpp
)
plait_embed(plait_objects wgsl_target target.slang)
