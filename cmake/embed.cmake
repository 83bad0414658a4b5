# Files inside programs. The assembler includes them, which costs nothing however large they are.

# _plait_embed(TARGET FILE HEADER NAMESPACE FUNCTION TYPE ELEMENT)
# Generates HEADER, whose NAMESPACE::FUNCTION() returns FILE as a TYPE made of ELEMENTs.
function(_plait_embed target file header namespace function type element)
  cmake_path(ABSOLUTE_PATH file)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.embedded")
  string(MAKE_C_IDENTIFIER "plait_bytes_${namespace}_${function}" symbol)
  file(CONFIGURE OUTPUT "${folder}/${header}" @ONLY CONTENT [[
#pragma once
#include <cstddef>
#include <span>
#include <string_view>
extern "C" __attribute__((visibility("hidden"))) const @element@ @symbol@[];
extern "C" __attribute__((visibility("hidden"))) const std::size_t @symbol@_size;
namespace @namespace@ {
inline @type@ @function@() { return {@symbol@, @symbol@_size}; }
}
]])
  if(APPLE)
    set(section __TEXT,__const)
    set(hidden .private_extern)
    set(label _${symbol})
  else()
    set(section .rodata)
    set(hidden .hidden)
    set(label ${symbol})
  endif()
  file(CONFIGURE OUTPUT "${folder}/${symbol}.cpp" @ONLY CONTENT [[
asm(R"plait(
  .pushsection @section@
  .global @label@, @label@_size
  @hidden@ @label@, @label@_size
  .balign 16
@label@:
  .incbin "@file@"
1:
  .byte 0
  .balign 8
@label@_size:
  .quad 1b - @label@
  .popsection
)plait");
]])
  target_sources(${target} PRIVATE "${folder}/${symbol}.cpp")
  target_include_directories(${target} SYSTEM PUBLIC "$<BUILD_INTERFACE:${folder}>")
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
