set(PLAIT_SLANG_WORKER "" CACHE FILEPATH "Another build's plait-slang, for a build that is emulated")
if(PLAIT_SLANG_WORKER)
  plait_add_support_files("${PLAIT_SLANG_WORKER}")
  return()
endif()

plait_add_helper(plait-slang SOURCES
  functions.cpp
  layouts.cpp
  leaves.cpp
  listing.cpp
  main.cpp
  objects.cpp
  parameters.cpp
  session.cpp
  slots.cpp
  spirv.cpp
  stages.cpp
  tasks.cpp
  types.cpp
  varyings.cpp
  ../serve.cpp
  ../serial_type.cpp
  ../../base/data_type.cpp
)
target_link_libraries(plait-slang PRIVATE plait_deps::slang plait_deps::spirv)
plait_embed(plait-slang slang_replacements ../slang/replacements.slang)
foreach(submodule atomics gradients group hash_grid random)
  plait_embed(plait-slang slang_${submodule} ../slang/plait/${submodule}.slang)
endforeach()
if(PLAIT_WITH_CUDA)
  target_sources(plait-slang PRIVATE nvrtc.cpp ../cuda_like/rtc.cpp)
  target_compile_definitions(plait-slang PRIVATE PLAIT_TARGET_CUDA)
endif()
# Slang's COM interfaces have no virtual destructors.
if(NOT MSVC)
  target_compile_options(plait-slang PRIVATE -Wno-non-virtual-dtor)
endif()
if(PLAIT_SANITIZE STREQUAL address)
  # Slang's objects carry no type information to check.
  target_compile_options(plait-slang PRIVATE -fno-sanitize=vptr)
endif()
