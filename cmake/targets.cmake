# The kinds of target that Plait's folders declare.

# plait_add_folders(PATTERN...)
# Adds each matching folder that has a CMakeLists.txt, unless it is named after a back end that is
# switched off.
function(plait_add_folders)
  foreach(pattern IN LISTS ARGN)
    file(GLOB lists CONFIGURE_DEPENDS "${pattern}/CMakeLists.txt")
    foreach(list IN LISTS lists)
      cmake_path(GET list PARENT_PATH folder)
      cmake_path(GET folder FILENAME name)
      string(TOUPPER "PLAIT_WITH_${name}" switch)
      if(NOT DEFINED ${switch} OR ${switch})
        add_subdirectory("${folder}")
      endif()
    endforeach()
  endforeach()
endfunction()

# plait_prepare_program(NAME [STANDALONE])
# On Windows, gives a program UTF-8 for its arguments and files, and as much stack as Linux does.
# With STANDALONE it needs none of the compiler's DLLs, which are only in bin/.
function(plait_prepare_program name)
  if(MSVC)
    target_sources(${name} PRIVATE "${PROJECT_SOURCE_DIR}/cmake/windows/program.manifest")
    target_link_options(${name} PRIVATE LINKER:/STACK:8388608)
  elseif(WIN32)
    target_sources(${name} PRIVATE "${PROJECT_SOURCE_DIR}/cmake/windows/program.rc")
    target_link_options(${name} PRIVATE LINKER:--stack,8388608 $<$<IN_LIST:STANDALONE,${ARGN}>:-static>)
  endif()
endfunction()

# plait_add_program(NAME SOURCES FILE...)
# A user of the public API, in bin/.
function(plait_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" SOURCES)
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE plait::plait plait_deps::fmt)
  set_target_properties(${name} PROPERTIES INSTALL_RPATH "${PLAIT_ORIGIN}/../lib")
  plait_prepare_program(${name})
endfunction()

# plait_add_helper(NAME SOURCES FILE...)
# A program that the library starts, where support_file() finds it.
function(plait_add_helper name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" SOURCES)
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE plait_helper_os)
  plait_prepare_program(${name} STANDALONE)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${PLAIT_OUTPUT}/${PLAIT_LIBEXEC}"
    INSTALL_RPATH "${PLAIT_ORIGIN}"
    BUILD_WITH_INSTALL_RPATH ON)
  add_dependencies(plait_helpers ${name})
  install(TARGETS ${name} DESTINATION ${PLAIT_LIBEXEC})
endfunction()
add_custom_target(plait_helpers)

# plait_add_program_dlls(FILE...)
# DLLs that programs are linked with, copied to bin/ of the build and of an installation.
function(plait_add_program_dlls)
  file(COPY ${ARGN} DESTINATION "${PROJECT_BINARY_DIR}/bin" FOLLOW_SYMLINK_CHAIN)
  install(FILES ${ARGN} DESTINATION bin)
endfunction()

# plait_add_support_files([BUILD_ONLY] FILE...)
# Libraries that are loaded at run time, linked to where support_file() finds them. An installation
# gets copies of those from PLAIT_DEPS, and links to the system's; with BUILD_ONLY, neither.
function(plait_add_support_files)
  cmake_parse_arguments(arg BUILD_ONLY "" "" ${ARGN})
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${PLAIT_LIBEXEC}")
  foreach(path IN LISTS arg_UNPARSED_ARGUMENTS)
    if(NOT path)
      continue()
    endif()
    cmake_path(GET path FILENAME name)
    file(REAL_PATH "${path}" real)
    set(link "${PROJECT_BINARY_DIR}/${PLAIT_LIBEXEC}/${name}")
    file(CREATE_LINK "${real}" "${link}" SYMBOLIC COPY_ON_ERROR)
    cmake_path(IS_PREFIX PLAIT_DEPS "${real}" ours)
    if(arg_BUILD_ONLY)
      continue()
    elseif(ours OR WIN32)
      install(FILES "${real}" DESTINATION ${PLAIT_LIBEXEC} RENAME "${name}")
    else()
      install(FILES "${link}" DESTINATION ${PLAIT_LIBEXEC})
    endif()
  endforeach()
endfunction()
