#include "compiler/worker/stages.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.hpp"
#include "compiler/worker/types.hpp"
#include "compiler/worker/varyings.hpp"

namespace plait::compiler {
namespace {

using Category = slang::ParameterCategory;
using Kind = slang::TypeReflection::Kind;

// As [shader(...)] spells them, in the order of Stage.
constexpr std::array<std::string_view, 9> kSlangStages = {
    "compute",    "vertex", "fragment",     "raygeneration", "miss",
    "closesthit", "anyhit", "intersection", "callable"};

bool has_resource_field(slang::TypeReflection& type) {
  for (unsigned i = 0; type.getKind() == Kind::Struct && i < type.getFieldCount(); ++i) {
    slang::TypeReflection& field = *type.getFieldByIndex(i)->getType();
    if (field.getKind() == Kind::Resource || field.getKind() == Kind::SamplerState ||
        field.getKind() == Kind::Pointer || has_resource_field(field)) {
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

// Slang takes anything else for a hit's attributes, and crashes.
void check_ray_data(slang::VariableLayoutReflection& parameter) {
  if (uses(parameter, Category::HitAttributes) &&
      parameter.getTypeLayout()->getKind() != Kind::Struct) {
    fail(Errc::unsupported,
         "parameter '{}' is neither a payload nor a struct of attributes; declare an argument "
         "`uniform`, and call PrimitiveIndex() and the like for a system value",
         parameter.getName());
  }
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
  const auto found = std::find(kSlangStages.begin(), kSlangStages.end(), stage);
  if (found == kSlangStages.end()) return std::nullopt;
  return static_cast<Stage>(found - kSlangStages.begin());
}

bool mark_uniforms(slang::FunctionReflection& function, std::string& source) {
  bool any = false;
  for (unsigned i = 0; i < function.getParameterCount(); ++i) {
    slang::VariableReflection& parameter = *function.getParameterByIndex(i);
    slang::TypeReflection& type = *parameter.getType();
    if (has_resource_field(type) && mark(source, type.getName(), parameter.getName())) any = true;
  }
  return any;
}

bool is_argument(slang::VariableLayoutReflection& parameter) {
  constexpr std::array kUniform = {Category::Uniform, Category::DescriptorTableSlot,
                                   Category::SubElementRegisterSpace, Category::PushConstantBuffer,
                                   Category::ShaderRecord};
  constexpr std::array kVarying = {Category::VaryingInput, Category::HitAttributes,
                                   Category::RayPayload, Category::CallablePayload};
  const auto used = [&](Category category) { return uses(parameter, category); };
  return std::ranges::any_of(kUniform, used) && std::ranges::none_of(kVarying, used);
}

void reflect_stage(slang::ProgramLayout& program, shader::Interface& interface) {
  slang::EntryPointReflection& function = *program.getEntryPointByIndex(0);
  const Stage stage = interface.stage;
  Ports inputs(stage, false), outputs(stage, true);
  for (unsigned i = 0; i < function.getParameterCount(); ++i) {
    slang::VariableLayoutReflection& parameter = *function.getParameterByIndex(i);
    if (is_argument(parameter)) continue;
    if (has_resource_field(declared_type(parameter))) {
      fail(Errc::unsupported, "parameter '{}' is an argument, so declare it `uniform`",
           parameter.getName());
    }
    if (stage == Stage::compute) {
      if (!uses(parameter, Category::VaryingInput) || is_handle(declared_type(parameter))) continue;
      fail(Errc::unsupported,
           "parameter '{}' is neither a system value nor an argument; declare data `uniform`, in a "
           "parameter that holds no system value",
           parameter.getName());
    }
    if (shader::traces(stage)) {
      check_ray_data(parameter);
      continue;
    }
    const auto is = [&](slang::Modifier::ID id) {
      return parameter.getVariable()->findModifier(id) != nullptr;
    };
    const bool out = is(slang::Modifier::Out) || is(slang::Modifier::InOut);
    if (!out || is(slang::Modifier::InOut) || is(slang::Modifier::In)) inputs.read(parameter);
    if (out) outputs.read(parameter);
  }
  if (stage != Stage::vertex && stage != Stage::fragment) return;
  slang::VariableLayoutReflection* result = function.getResultVarLayout();
  if (result != nullptr && result->getTypeLayout() != nullptr &&
      name_of(*result->getTypeLayout()->getType()) != "void") {
    outputs.read(*result);
  }
  interface.inputs = inputs.finish();
  interface.outputs = outputs.finish();
}

}  // namespace plait::compiler
