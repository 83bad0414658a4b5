// A form from a few lines of SPIR-V's assembly language, so that a pass can be tested alone.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "shader/passes/passes.hpp"
#include "shader/spirv/read.hpp"
#include "shader/spirv/tools.hpp"

namespace plait::test {

/// `body` is that of the entry point, without its first label and its last return. It can load from
/// and store to the groupshared variables %u, %i and %f, which no pass looks through.
inline shader::Form form_of(const std::string& body, const std::string& declarations = "",
                            const std::string& functions = "") {
  return shader::read_spirv(shader::assemble_spirv(R"(
    OpCapability Shader
    %glsl = OpExtInstImport "GLSL.std.450"
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 64 1 1
    OpName %main "main"
    %void = OpTypeVoid  %procedure = OpTypeFunction %void  %bool = OpTypeBool
    %u32 = OpTypeInt 32 0  %i32 = OpTypeInt 32 1  %f32 = OpTypeFloat 32  %f32x2 = OpTypeVector %f32 2
    %c0 = OpConstant %u32 0  %c1 = OpConstant %u32 1  %c2 = OpConstant %u32 2
    %local_u32 = OpTypePointer Function %u32
    %shared_u32 = OpTypePointer Workgroup %u32  %u = OpVariable %shared_u32 Workgroup
    %shared_i32 = OpTypePointer Workgroup %i32  %i = OpVariable %shared_i32 Workgroup
    %shared_f32 = OpTypePointer Workgroup %f32  %f = OpVariable %shared_f32 Workgroup
    )" + declarations + "\n%main = OpFunction %void None %procedure %start = OpLabel\n" +
                                                   body + "\nOpReturn OpFunctionEnd\n" +
                                                   functions));
}

/// The form's text after its first line.
inline std::string text_of(const shader::Form& form) {
  const std::string all = to_text(form);
  return all.substr(all.find('\n'));
}

inline int count_of(const shader::Form& form, const std::string& name) {
  int count = 0;
  for_each_instruction(form, [&](shader::Id, const auto& one) { count += name_of(one) == name; });
  return count;
}

}  // namespace plait::test
