target_sources(plait_objects PRIVATE
  generator.cpp
  interface.cpp
  mend.cpp
  pointers.cpp
  rewrite.cpp
  textures.cpp
  words.cpp
)
plait_embed(plait_objects wgsl_target target.slang)
