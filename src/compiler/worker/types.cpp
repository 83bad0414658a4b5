#include "compiler/worker/types.hpp"

#include <array>

#include "compiler/worker/session.hpp"

namespace plait::compiler {
namespace {

using Kind = slang::TypeReflection::Kind;

}  // namespace

bool is_named(slang::TypeReflection& type, std::string_view name) {
  return type.getName() != nullptr && type.getName() == name;
}

std::string name_of(slang::TypeReflection& type) {
  Owned<slang::IBlob> name;
  type.getFullName(name.put());
  return text_of(name);
}

bool is_handle(slang::TypeReflection& type) { return is_named(type, "DescriptorHandle"); }

bool is_normalised(slang::TypeReflection& resource) {
  return name_of(resource).find("norm ") != std::string::npos;
}

bool is_base(slang::VariableLayoutReflection& field) {
  return std::string_view(field.getName()).starts_with('$');
}

slang::TypeReflection& declared_type(slang::VariableLayoutReflection& variable) {
  // A layout has only the numbers that a handle or an enumeration is made of.
  slang::TypeReflection* type = variable.getVariable() != nullptr ? variable.getType() : nullptr;
  const bool hidden = type != nullptr && (is_handle(*type) || type->getKind() == Kind::Enum);
  return hidden ? *type : *variable.getTypeLayout()->getType();
}

std::size_t length_of(slang::TypeReflection& array, slang::ProgramLayout& program) {
  return array.getElementCount(reinterpret_cast<SlangReflection*>(&program));
}

DType scalar_dtype(slang::TypeReflection& type) {
  using Scalar = slang::TypeReflection::ScalarType;
  static constexpr std::array<std::pair<Scalar, DType>, 15> kScalars = {{
      {Scalar::Bool, DType::boolean},
      {Scalar::Int8, DType::i8},
      {Scalar::UInt8, DType::u8},
      {Scalar::Int16, DType::i16},
      {Scalar::UInt16, DType::u16},
      {Scalar::Int32, DType::i32},
      {Scalar::UInt32, DType::u32},
      {Scalar::Int64, DType::i64},
      {Scalar::UInt64, DType::u64},
      {Scalar::Float16, DType::f16},
      {Scalar::BFloat16, DType::bf16},
      {Scalar::FloatE4M3, DType::u8},
      {Scalar::FloatE5M2, DType::u8},
      {Scalar::Float32, DType::f32},
      {Scalar::Float64, DType::f64},
  }};
  if (type.getKind() != Kind::Scalar) return DType::opaque;
  for (const auto& [scalar, dtype] : kScalars) {
    if (scalar == type.getScalarType()) return dtype;
  }
  return DType::opaque;
}

bool uses(slang::VariableLayoutReflection& variable, slang::ParameterCategory category) {
  for (unsigned i = 0; i < variable.getCategoryCount(); ++i) {
    if (variable.getCategoryByIndex(i) == category) return true;
  }
  return false;
}

std::uint32_t offset_of(slang::VariableLayoutReflection& variable,
                        slang::ParameterCategory category) {
  return uses(variable, category) ? static_cast<std::uint32_t>(variable.getOffset(category)) : 0;
}

}  // namespace plait::compiler
