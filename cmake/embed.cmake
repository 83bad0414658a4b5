# Files inside programs. The assembler includes them, which costs nothing however large they are.

# MSVC has no assembler to do so. For it, this file is run as a script that spells out the bytes.
if(CMAKE_SCRIPT_MODE_FILE)
  file(READ "${FILE}" bytes HEX)
  string(REGEX REPLACE "(................................)" "\\1\n" bytes "${bytes}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
  file(WRITE "${OUTPUT}" "#include <cstddef>
extern \"C\" {
alignas(16) extern const unsigned char ${SYMBOL}[] = {${bytes}0};
extern const std::size_t ${SYMBOL}_size = sizeof ${SYMBOL} - 1;
}
")
  return()
endif()

# _plait_embed(TARGET FILE HEADER NAMESPACE FUNCTION TYPE ELEMENT)
# Generates HEADER, whose NAMESPACE::FUNCTION() returns FILE as a TYPE made of ELEMENTs.
function(_plait_embed target file header namespace function type element)
  cmake_path(ABSOLUTE_PATH file)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.embedded")
  string(MAKE_C_IDENTIFIER "plait_bytes_${namespace}_${function}" symbol)
  set(visibility "")
  if(NOT WIN32)
    set(visibility [[__attribute__((visibility("hidden"))) ]])
  endif()
  file(CONFIGURE OUTPUT "${folder}/${header}" @ONLY CONTENT [[
#pragma once
#include <cstddef>
#include <span>
#include <string_view>
extern "C" @visibility@const @element@ @symbol@[];
extern "C" @visibility@const std::size_t @symbol@_size;
namespace @namespace@ {
inline @type@ @function@() { return {@symbol@, @symbol@_size}; }
}
]])
  target_include_directories(${target} SYSTEM PUBLIC "$<BUILD_INTERFACE:${folder}>")
  if(MSVC)
    add_custom_command(OUTPUT "${folder}/${symbol}.cpp" DEPENDS "${file}" VERBATIM
      COMMAND "${CMAKE_COMMAND}" "-DFILE=${file}" -DSYMBOL=${symbol}
        "-DOUTPUT=${folder}/${symbol}.cpp" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
    add_custom_target(${target}_${symbol} DEPENDS "${folder}/${symbol}.cpp")
    add_dependencies(${target} ${target}_${symbol})
    target_sources(${target} PRIVATE "${folder}/${symbol}.cpp")
    return()
  endif()

  set(label ${symbol})
  set(leave .popsection)
  if(APPLE)
    set(label _${symbol})
    set(enter ".pushsection __TEXT,__const\n  .private_extern ${label}, ${label}_size")
  elseif(WIN32)
    set(enter [[.section .rdata,"dr"]])
    set(leave .text)
  else()
    set(enter ".pushsection .rodata\n  .hidden ${label}, ${label}_size")
  endif()
  set(source [[
asm(R"plait(
  @enter@
  .global @label@, @label@_size
  .balign 16
@label@:
  .incbin "@file@"
1:
  .byte 0
  .balign 8
@label@_size:
  .quad 1b - @label@
  @leave@
)plait");
]])
  if(EMSCRIPTEN) # WebAssembly wants the size of each symbol, and drops a section that nothing uses.
    set(source [[
asm(R"plait(
  .section .rodata.@symbol@,"",@
  .global @symbol@, @symbol@_size
  .balign 16
@symbol@:
  .incbin "@file@"
.L@symbol@_end:
  .byte 0
  .size @symbol@, . - @symbol@
  .balign 4
@symbol@_size:
  .int32 .L@symbol@_end - @symbol@
  .size @symbol@_size, 4
)plait");
]])
  endif()
  file(CONFIGURE OUTPUT "${folder}/${symbol}.cpp" @ONLY CONTENT "${source}")
  target_sources(${target} PRIVATE "${folder}/${symbol}.cpp")
  # Link-time optimisation does not see symbols that only assembly defines.
  set_source_files_properties("${folder}/${symbol}.cpp" TARGET_DIRECTORY ${target} PROPERTIES
    OBJECT_DEPENDS "${file}" SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -fno-lto)
endfunction()

# plait_embed(TARGET NAME FILE)
# "embedded/NAME.hpp" declares `std::string_view plait::embedded::NAME()`, aligned to 16 bytes and
# followed by a zero.
function(plait_embed target name file)
  _plait_embed(${target} "${file}" "embedded/${name}.hpp" plait::embedded ${name}
    std::string_view char)
endfunction()

# plait_embed_glsl(TARGET NAME FILE [GLSLANG_OPTION...])
# As plait_embed, with the SPIR-V of a GLSL compute shader. For tests and benchmarks.
function(plait_embed_glsl target name file)
  find_program(PLAIT_GLSLANG glslang REQUIRED)
  cmake_path(ABSOLUTE_PATH file)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}.spv")
  add_custom_command(OUTPUT "${output}" DEPENDS "${file}" VERBATIM
    COMMAND "${PLAIT_GLSLANG}" --quiet -V ${ARGN} -o "${output}" "${file}")
  add_custom_target(plait_${name}_spirv DEPENDS "${output}")
  add_dependencies(${target} plait_${name}_spirv)
  plait_embed(${target} ${name} "${output}")
endfunction()
