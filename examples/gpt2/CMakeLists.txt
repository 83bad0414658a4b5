add_library(plait_gpt2 STATIC model.cpp parameters.cpp)
target_include_directories(plait_gpt2 PUBLIC .)
target_link_libraries(plait_gpt2 PUBLIC plait::plait plait_deps::fmt)
plait_embed(plait_gpt2 gpt2_kernels kernels.slang)

list(APPEND CMAKE_PREFIX_PATH "${PLAIT_DEPS}/pcre2")
find_library(PLAIT_PCRE2 pcre2-8)
_plait_find_headers(pcre2 pcre2.h)
if(missing_pcre2 OR NOT PLAIT_PCRE2)
  message(STATUS "Leaving out the GPT-2 example: it needs PCRE2, from `scripts/deps.py extras`")
  return()
endif()

add_library(plait_gpt2_folder STATIC folder.cpp tokenizer.cpp)
target_link_libraries(plait_gpt2_folder PUBLIC plait_gpt2 PRIVATE plait_deps::json
  plait_deps::pcre2 ${PLAIT_PCRE2})

plait_add_program(plait-gpt2 SOURCES main.cpp)
target_link_libraries(plait-gpt2 PRIVATE plait_gpt2_folder)
