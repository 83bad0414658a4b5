# The baselines are what a careful programmer would write, built for the machine that builds them.
find_package(OpenMP COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  target_sources(plait_bench PRIVATE cpu_kernels.cpp)
  target_link_libraries(plait_bench PRIVATE OpenMP::OpenMP_CXX)
  plait_embed(plait_bench cpu_kernels cpu_kernels.slang)
  set_source_files_properties(cpu_kernels.cpp PROPERTIES
    COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast")
endif()
