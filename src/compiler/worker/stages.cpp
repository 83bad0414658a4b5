#include "compiler/worker/stages.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.hpp"
#include "compiler/worker/arguments.hpp"
#include "compiler/worker/varyings.hpp"

namespace plait::compiler {
namespace {

using Category = slang::ParameterCategory;
using Kind = slang::TypeReflection::Kind;

bool uses(slang::VariableLayoutReflection& variable, Category category) {
  for (unsigned i = 0; i < variable.getCategoryCount(); ++i) {
    if (variable.getCategoryByIndex(i) == category) return true;
  }
  return false;
}

bool is_uniform(slang::VariableLayoutReflection& variable) {
  constexpr std::array kUniform = {Category::Uniform, Category::DescriptorTableSlot,
                                   Category::SubElementRegisterSpace, Category::PushConstantBuffer};
  constexpr std::array kVarying = {Category::VaryingInput, Category::HitAttributes,
                                   Category::RayPayload, Category::CallablePayload};
  const auto used = [&](Category category) { return uses(variable, category); };
  return std::any_of(kUniform.begin(), kUniform.end(), used) &&
         std::none_of(kVarying.begin(), kVarying.end(), used);
}

bool holds_resource(slang::TypeReflection& type) {
  for (unsigned i = 0; type.getKind() == Kind::Struct && i < type.getFieldCount(); ++i) {
    slang::TypeReflection& field = *type.getFieldByIndex(i)->getType();
    if (field.getKind() == Kind::Resource || field.getKind() == Kind::SamplerState ||
        holds_resource(field)) {
      return true;
    }
  }
  return false;
}

// Marks each parameter in `source` that is declared as `type name` or `type<...> name`.
bool mark(std::string& source, std::string_view type, std::string_view name) {
  constexpr const char* kSpace = " \t\r\n";
  constexpr std::string_view kMark = "uniform ";
  bool marked = false;
  for (auto at = source.find(type, 1); at != std::string::npos; at = source.find(type, at + 1)) {
    std::size_t next = source.find_first_not_of(kSpace, at + type.size());
    for (int depth = 0; next < source.size() && (depth != 0 || source[next] == '<'); ++next) {
      depth += source[next] == '<' ? 1 : source[next] == '>' ? -1 : 0;
    }
    next = source.find_first_not_of(kSpace, next);
    if (next == std::string::npos || is_word(source[at - 1]) || !std::isspace(source[next - 1]) ||
        source.compare(next, name.size(), name) != 0) {
      continue;
    }
    const std::size_t after = source.find_first_not_of(kSpace, next + name.size());
    const std::size_t start = source.find_last_of("(,", at);
    if (after == std::string::npos || (source[after] != ',' && source[after] != ')') ||
        source.find(kMark, start) < at) {
      continue;
    }
    source.insert(at, kMark);
    at += kMark.size();
    marked = true;
  }
  return marked;
}

// A payload or a hit's attributes, which the wrapper takes and hands on.
Argument::Kind ray_data(slang::VariableLayoutReflection& parameter) {
  if (!uses(parameter, Category::HitAttributes)) return Argument::Kind::payload;
  if (parameter.getTypeLayout()->getKind() != Kind::Struct) {
    fail(Errc::unsupported,
         "parameter '{}' is neither a payload nor a struct of attributes; declare an argument "
         "`uniform`, and call PrimitiveIndex() and the like for a system value",
         parameter.getName());
  }
  return Argument::Kind::attributes;
}

}  // namespace

// Not from its layout, which a mistake in its parameters would leave it without.
std::optional<Stage> stage_of(slang::IEntryPoint& entry) {
  slang::IGlobalSession* session = entry.getSession()->getGlobalSession();
  slang::FunctionReflection& function = *entry.getFunctionReflection();
  slang::Attribute* attribute = function.findAttributeByName(session, "shader");
  if (attribute == nullptr) attribute = function.findAttributeByName(session, "Shader");
  std::size_t size = 0;
  const char* name = attribute != nullptr ? attribute->getArgumentValueString(0, &size) : nullptr;
  if (name == nullptr) return Stage::compute;  // It has only [numthreads].
  const std::string_view stage(name, size);
  if (stage == "pixel") return Stage::fragment;
  if (stage == "raygen") return Stage::ray_generation;
  const auto* found = std::find(kSlangStages.begin(), kSlangStages.end(), stage);
  if (found == kSlangStages.end()) return std::nullopt;
  return static_cast<Stage>(found - kSlangStages.begin());
}

bool mark_uniforms(slang::FunctionReflection& function, std::string& source) {
  bool any = false;
  for (unsigned i = 0; i < function.getParameterCount(); ++i) {
    slang::VariableReflection& parameter = *function.getParameterByIndex(i);
    slang::TypeReflection& type = *parameter.getType();
    if (holds_resource(type) && mark(source, type.getName(), parameter.getName())) any = true;
  }
  return any;
}

void reflect_parameters(slang::ProgramLayout& program, Reflection& reflection) {
  slang::EntryPointReflection& function = *program.getEntryPointByIndex(0);
  const Stage stage = reflection.stage;
  for (unsigned i = 0; i < function.getParameterCount(); ++i) {
    slang::VariableLayoutReflection& parameter = *function.getParameterByIndex(i);
    if (stage == Stage::compute || is_uniform(parameter)) {
      reflection.arguments.push_back(reflect_argument(program, parameter));
      continue;
    }
    if (holds_resource(declared_type(parameter))) {
      fail(Errc::unsupported, "parameter '{}' is an argument, so declare it `uniform`",
           parameter.getName());
    }
    reflection.arguments.push_back(
        {.kind = traces(stage) ? ray_data(parameter) : Argument::Kind::varying,
         .name = parameter.getName(),
         .type = {.name = name_of(declared_type(parameter))}});
    if (traces(stage)) continue;
    const auto is = [&](slang::Modifier::ID id) {
      return parameter.getVariable()->findModifier(id) != nullptr;
    };
    const bool out = is(slang::Modifier::Out) || is(slang::Modifier::InOut);
    if (!out || is(slang::Modifier::InOut) || is(slang::Modifier::In)) {
      reflect_ports(program, parameter, i, stage, false, reflection.inputs);
    }
    if (out) reflect_ports(program, parameter, i, stage, true, reflection.outputs);
  }
  slang::VariableLayoutReflection* result = function.getResultVarLayout();
  if ((stage == Stage::vertex || stage == Stage::fragment) && result != nullptr &&
      result->getTypeLayout() != nullptr &&
      name_of(*result->getTypeLayout()->getType()) != "void") {
    reflect_ports(program, *result, Port::kResult, stage, true, reflection.outputs);
  }
}

}  // namespace plait::compiler
