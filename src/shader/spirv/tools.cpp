#include "shader/spirv/tools.hpp"

#include <spirv-tools/libspirv.h>

#include <cstring>
#include <memory>

#include "base/error.hpp"
#include "os/library.hpp"
#include "os/location.hpp"

namespace plait::shader {
namespace {

#define PLAIT_SPIRV_TOOLS(X)                 \
  X(spvContextCreate)                        \
  X(spvContextDestroy)                       \
  X(spvValidatorOptionsCreate)               \
  X(spvValidatorOptionsDestroy)              \
  X(spvValidatorOptionsSetScalarBlockLayout) \
  X(spvValidateWithOptions)                  \
  X(spvDiagnosticDestroy)                    \
  X(spvBinaryParse)                          \
  X(spvTextToBinary)                         \
  X(spvBinaryDestroy)

struct Tools {
  Tools() {
    constexpr const char* kName = "libSPIRV-Tools-shared.so";
    const SharedLibrary library("SPIRV-Tools, which reads and checks SPIR-V,",
                                {support_file(kName), kName});
#define PLAIT_BIND(name) library.bind(name, #name);
    PLAIT_SPIRV_TOOLS(PLAIT_BIND)
#undef PLAIT_BIND
  }

#define PLAIT_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  PLAIT_SPIRV_TOOLS(PLAIT_DECLARE)
#undef PLAIT_DECLARE
};

const Tools& tools() {
  static const Tools loaded;
  return loaded;
}

template <class T>
std::unique_ptr<T, void (*)(T*)> own(T* object, void (*destroy)(T*)) {
  return {object, destroy};
}

/// Calls `call(context, diagnostic)`, and returns what it complained of.
template <class Call>
std::string fault_of(const Call& call) {
  const auto context = own(tools().spvContextCreate(SPV_ENV_VULKAN_1_3), tools().spvContextDestroy);
  spv_diagnostic found = nullptr;
  const spv_result_t result = call(context.get(), &found);
  const auto diagnostic = own(found, tools().spvDiagnosticDestroy);
  if (result == SPV_SUCCESS) return {};
  std::string fault = diagnostic ? diagnostic->error : "";
  fault.erase(fault.find_last_not_of(" \n") + 1);
  return fault.empty() ? "SPIRV-Tools gave no reason" : fault;
}

spv_result_t keep_instruction(void* list, const spv_parsed_instruction_t* parsed) {
  ParsedInstruction& kept = static_cast<std::vector<ParsedInstruction>*>(list)->emplace_back();
  kept = {static_cast<Op>(parsed->opcode), parsed->type_id, parsed->result_id};
  for (const spv_parsed_operand_t& operand : std::span(parsed->operands, parsed->num_operands)) {
    const spv_operand_type_t kind = operand.type;
    if (kind == SPV_OPERAND_TYPE_TYPE_ID || kind == SPV_OPERAND_TYPE_RESULT_ID) continue;
    for (const Word one : std::span(parsed->words + operand.offset, operand.num_words)) {
      kept.operands.push_back(one);
      kept.is_id.push_back(kind == SPV_OPERAND_TYPE_ID || kind == SPV_OPERAND_TYPE_SCOPE_ID ||
                           kind == SPV_OPERAND_TYPE_MEMORY_SEMANTICS_ID);
    }
  }
  return SPV_SUCCESS;
}

}  // namespace

std::string ParsedInstruction::string_at(std::size_t index) const {
  const char* start = reinterpret_cast<const char*>(&operands.at(index));
  return {start, strnlen(start, (operands.size() - index) * sizeof(Word))};
}

std::vector<ParsedInstruction> parse_spirv(std::span<const Word> code) {
  std::vector<ParsedInstruction> instructions;
  const std::string fault = fault_of([&](spv_context context, spv_diagnostic* diagnostic) {
    return tools().spvBinaryParse(context, &instructions, code.data(), code.size(), nullptr,
                                  keep_instruction, diagnostic);
  });
  if (!fault.empty()) fail(Errc::compile_failed, "its SPIR-V cannot be read: {}", fault);
  return instructions;
}

std::string find_fault(std::span<const Word> code) {
  const auto options = own(tools().spvValidatorOptionsCreate(), tools().spvValidatorOptionsDestroy);
  tools().spvValidatorOptionsSetScalarBlockLayout(options.get(), true);
  spv_const_binary_t binary = {code.data(), code.size()};
  return fault_of([&](spv_context context, spv_diagnostic* diagnostic) {
    return tools().spvValidateWithOptions(context, options.get(), &binary, diagnostic);
  });
}

Words assemble_spirv(std::string_view source) {
  spv_binary made = nullptr;
  const std::string fault = fault_of([&](spv_context context, spv_diagnostic* diagnostic) {
    return tools().spvTextToBinary(context, source.data(), source.size(), &made, diagnostic);
  });
  const auto binary = own(made, tools().spvBinaryDestroy);
  if (!fault.empty()) fail(Errc::compile_failed, "{}", fault);
  return {binary->code, binary->code + binary->wordCount};
}

}  // namespace plait::shader
