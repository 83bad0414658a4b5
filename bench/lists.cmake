target_sources(plait_bench PRIVATE recording.cpp reports.cpp)

find_package(OpenMP COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  target_sources(plait_bench PRIVATE cpu_lists.cpp)
  target_link_libraries(plait_bench PRIVATE OpenMP::OpenMP_CXX)
  set_source_files_properties(cpu_lists.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=native")
endif()
