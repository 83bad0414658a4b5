# What the examples share. This folder comes first among them.
find_library(PLAIT_PNG png16)
find_library(PLAIT_JPEG turbojpeg)
_plait_find_headers(codecs png.h turbojpeg.h)
if(missing_codecs OR NOT PLAIT_PNG OR NOT PLAIT_JPEG)
  message(WARNING "Leaving out the examples that write pictures: they need libpng and libturbojpeg")
  return()
endif()

add_library(plait_picture STATIC picture.cpp)
target_include_directories(plait_picture PUBLIC .)
target_link_libraries(plait_picture PUBLIC plait_deps::codecs ${PLAIT_PNG} ${PLAIT_JPEG} PRIVATE
  plait_outputs)
