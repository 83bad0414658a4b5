target_sources(plait_objects PRIVATE
  angles.cpp
  define_functions.cpp
  exponentials.cpp
  rounding.cpp
  value.cpp
)
