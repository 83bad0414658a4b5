# plait_add_kernels(TARGET [FILES] FILE.slang... [TARGETS NAME...] [KERNELS SPECIALISATION...]
#                   [INCLUDE_DIRS FOLDER...] [DEFINES NAME[=TEXT]...] [FAST_MATH]
#                   [BOUNDS report|ignore|unchecked])
#
# Compiles each file to a bundle when TARGET is built, and embeds it. For target `app` and file
# `saxpy.slang`, "saxpy.plait.hpp" declares `std::span<const std::byte> app_kernels::saxpy()`, which
# Device::load takes. The other keywords are the options of `plait compile`. A relative folder
# starts at the current source folder. Under Emscripten the default target is wgsl.
function(plait_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "FAST_MATH" "BOUNDS"
    "FILES;TARGETS;KERNELS;INCLUDE_DIRS;DEFINES")
  set(files ${arg_UNPARSED_ARGUMENTS} ${arg_FILES})
  if(NOT files)
    message(FATAL_ERROR "plait_add_kernels(${target}) was given no .slang file")
  endif()
  if(EMSCRIPTEN AND NOT arg_TARGETS)
    set(arg_TARGETS wgsl)
  endif()
  list(TRANSFORM arg_TARGETS PREPEND --target=)
  list(TRANSFORM arg_KERNELS PREPEND --kernel=)
  list(TRANSFORM arg_DEFINES PREPEND --define=)
  set(options)
  foreach(folder IN LISTS arg_INCLUDE_DIRS)
    cmake_path(ABSOLUTE_PATH folder)
    list(APPEND options "--include-dir=${folder}")
  endforeach()
  if(arg_FAST_MATH)
    list(APPEND options --fast-math)
  endif()
  if(DEFINED arg_BOUNDS)
    list(APPEND options "--bounds=${arg_BOUNDS}")
  endif()
  string(MAKE_C_IDENTIFIER "${target}_kernels" namespace)

  foreach(file IN LISTS files)
    cmake_path(ABSOLUTE_PATH file)
    cmake_path(GET file STEM LAST_ONLY stem)
    string(MAKE_C_IDENTIFIER "${stem}" function)
    get_property(taken TARGET ${target} PROPERTY PLAIT_BUNDLES)
    if(function IN_LIST taken)
      message(FATAL_ERROR "${target} already has kernels named '${function}'; rename ${file}")
    endif()
    set_property(TARGET ${target} APPEND PROPERTY PLAIT_BUNDLES ${function})

    set(bundle "${CMAKE_CURRENT_BINARY_DIR}/${target}.embedded/${stem}.plait")
    add_custom_command(OUTPUT "${bundle}"
      COMMAND plait::cli compile "${file}" -o "${bundle}" --depfile "${bundle}.d"
        ${arg_TARGETS} ${arg_KERNELS} ${arg_DEFINES} ${options}
      DEPENDS "${file}" plait::cli plait::plait
      DEPFILE "${bundle}.d"
      COMMENT "Compiling the kernels of ${stem}.slang"
      VERBATIM)
    # A target of its own, since TARGET may belong to another folder than the command does.
    add_custom_target(${namespace}_${function} DEPENDS "${bundle}")
    add_dependencies(${target} ${namespace}_${function})
    _plait_embed(${target} "${bundle}" "${stem}.plait.hpp" ${namespace} ${function}
      "std::span<const std::byte>" std::byte)
  endforeach()
endfunction()
