target_sources(plait_objects PRIVATE
  atomics.cpp
  expression.cpp
  print.cpp
  printer.cpp
  scalars.cpp
  spelling.cpp
)
plait_embed(plait_objects c_prelude prelude.h)
