target_sources(plait_objects PRIVATE
  declarations.cpp
  module.cpp
  read.cpp
  structure.cpp
  tools.cpp
  write.cpp
  write_capabilities.cpp
  write_declarations.cpp
  write_interface.cpp
  write_memory.cpp
)

# Its structures change between releases, so the header must be the one that came with the DLL.
if(WIN32 AND PLAIT_SPIRV_TOOLS)
  cmake_path(GET PLAIT_SPIRV_TOOLS PARENT_PATH folder)
  set_source_files_properties(tools.cpp TARGET_DIRECTORY plait_objects
    PROPERTIES INCLUDE_DIRECTORIES "${folder}/../include")
  if(MINGW) # GCC ignores -I for a folder that is a system folder too.
    set_source_files_properties(tools.cpp TARGET_DIRECTORY plait_objects
      PROPERTIES COMPILE_OPTIONS "-include;${folder}/../include/spirv-tools/libspirv.h")
  endif()
endif()
