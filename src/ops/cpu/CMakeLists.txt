target_sources(plait_objects PRIVATE passes.cpp paths.cpp)

# Highway distrusts MSVC's code for AVX-512, so with that compiler they must be asked for.
string(COMPARE NOTEQUAL "${CMAKE_CXX_COMPILER_ID}" MSVC trusted)
option(PLAIT_WITH_SIMD "Build the CPU's fast paths, if Highway's headers are found" ${trusted})
if(NOT PLAIT_WITH_SIMD OR PLAIT_SANITIZE)
  return()
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(loops simd/amx.cpp simd/avx2.cpp simd/avx512.cpp)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(loops simd/neon.cpp)
else()
  return()
endif()
if(missing_hwy)
  message(WARNING "Leaving out the CPU's fast paths: ${missing_hwy} was not found")
  return()
endif()

target_sources(plait_objects PRIVATE
  ${loops} distances.cpp folds.cpp maps.cpp matrices.cpp norms.cpp
  attention.cpp linear.cpp ranges.cpp runs.cpp scans.cpp small_matrices.cpp vectors.cpp)
get_target_property(hwy_folders plait_deps::hwy INTERFACE_INCLUDE_DIRECTORIES)
list(REMOVE_ITEM hwy_folders ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
string(STRIP "${CMAKE_INCLUDE_SYSTEM_FLAG_CXX}" system_flag)
list(TRANSFORM hwy_folders PREPEND ${system_flag})
# The loops are unrolled by hand: less would leave their sums in memory, and more only takes longer.
set_source_files_properties(${loops} TARGET_DIRECTORY plait_objects
  PROPERTIES COMPILE_OPTIONS "-O2;${hwy_folders};$<$<CXX_COMPILER_ID:MSVC>:-DHWY_BROKEN_MSVC=0>")
set_source_files_properties(paths.cpp TARGET_DIRECTORY plait_objects
  PROPERTIES COMPILE_DEFINITIONS PLAIT_HAS_CPU_PATHS)
