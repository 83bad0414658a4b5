#include "compiler/worker/arguments.hpp"

#include <algorithm>
#include <string_view>

#include <plait/mlp.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "compiler/worker/objects.hpp"
#include "compiler/worker/session.hpp"
#include "compiler/worker/varyings.hpp"

namespace plait::compiler {
namespace {

using Kind = slang::TypeReflection::Kind;

constexpr std::uint64_t kLargestType = std::uint64_t{1} << 30;
constexpr std::int64_t kLargestRank = 8;

bool is_named(slang::TypeReflection& type, std::string_view name) {
  return type.getName() != nullptr && type.getName() == name;
}

slang::TypeReflection& field_type(slang::TypeReflection& type, unsigned index) {
  return *type.getFieldByIndex(index)->getType();
}

bool is_tensor(slang::TypeReflection& type) {
  return type.getKind() == Kind::Struct && type.getFieldCount() != 0 &&
         (is_named(type, "Tensor") || is_named(type, "RWTensor")) &&
         type.getFieldByIndex(0)->getName() == std::string_view("plait_data");
}

bool is_layer(slang::TypeReflection& type) {
  return is_named(type, "MlpLayer") && type.getFieldCount() == 3 &&
         type.getFieldByIndex(0)->getName() == std::string_view("plait_layer");
}

// Reads one parameter.
class ArgumentReader {
 public:
  ArgumentReader(slang::ProgramLayout& program, std::string name)
      : program_(program), name_(std::move(name)) {}

  Argument read(slang::VariableLayoutReflection& variable) const {
    slang::TypeLayoutReflection& layout = *variable.getTypeLayout();
    slang::TypeReflection& type = declared_type(variable);
    Argument argument;
    argument.name = variable.getName();
    if (const auto kind = system_value(variable)) {
      argument.kind = *kind;
      argument.type = data(type);
    } else if (is_object(type)) {
      const std::string_view fault = read_object(type, argument);
      if (!fault.empty()) refuse(type, fault);
    } else if (type.getKind() == Kind::Resource) {
      read_buffer(type, argument);
    } else if (is_tensor(type)) {
      read_buffer(field_type(type, 0), argument);
      argument.kind = Argument::Kind::tensor;
      const std::uint64_t rank = length(field_type(type, 1));
      if (rank < 1 || rank > kLargestRank) refuse(type, "a tensor has 1 to 8 dimensions");
      argument.rank = static_cast<std::uint32_t>(rank);
    } else if (is_named(type, "PlaitRaw") || is_named(type, "PlaitRWRaw")) {
      read_buffer(field_type(type, 0), argument);
      argument.raw = true;
    } else if (is_layer(type)) {
      read_layer(type, argument);
    } else if (holds_system_values(layout)) {
      argument.kind = Argument::Kind::system_values;
      argument.type = data(type);
      for (unsigned i = 0; i < layout.getFieldCount(); ++i) {
        argument.fields.push_back(read(*layout.getFieldByIndex(i)));
        if (argument.fields.back().in_block()) {
          refuse(type, "it mixes system values with data; make those separate parameters");
        }
      }
    } else {
      argument.type = data(type);
    }
    return argument;
  }

 private:
  [[noreturn]] void refuse(slang::TypeReflection& type, std::string_view reason) const {
    fail(Errc::unsupported, "parameter '{}' cannot use {}: {}", name_, name_of(type), reason);
  }

  std::optional<Argument::Kind> system_value(slang::VariableLayoutReflection& variable) const {
    const std::string semantic = semantic_of(variable);
    if (!semantic.starts_with("SV_")) return std::nullopt;
    if (semantic == "SV_DISPATCHTHREADID") return Argument::Kind::dispatch_thread_id;
    if (semantic == "SV_GROUPID") return Argument::Kind::group_id;
    if (semantic == "SV_GROUPTHREADID") return Argument::Kind::group_thread_id;
    if (semantic == "SV_GROUPINDEX") return Argument::Kind::group_index;
    fail(Errc::unsupported,
         "parameter '{}' is {}; a kernel has SV_DispatchThreadID, SV_GroupID, SV_GroupThreadID and "
         "SV_GroupIndex",
         name_, semantic);
  }

  bool holds_system_values(slang::TypeLayoutReflection& layout) const {
    if (layout.getKind() != Kind::Struct) return false;
    for (unsigned i = 0; i < layout.getFieldCount(); ++i) {
      slang::VariableLayoutReflection& field = *layout.getFieldByIndex(i);
      if (system_value(field) || holds_system_values(*field.getTypeLayout())) return true;
    }
    return false;
  }

  void read_buffer(slang::TypeReflection& type, Argument& argument) const {
    const SlangResourceAccess access = type.getResourceAccess();
    const SlangResourceShape shape = type.getResourceShape();
    argument.writable = access == SLANG_RESOURCE_ACCESS_READ_WRITE;
    argument.buffer_type = name_of(type);
    if ((!argument.writable && access != SLANG_RESOURCE_ACCESS_READ) ||
        (shape != SLANG_STRUCTURED_BUFFER && shape != SLANG_BYTE_ADDRESS_BUFFER)) {
      refuse(type, "buffers are (RW)StructuredBuffer, (RW)ByteAddressBuffer and (RW)Tensor");
    }
    if (argument.buffer_type.ends_with("Std140DataLayout>") ||
        argument.buffer_type.ends_with("Std430DataLayout>")) {
      refuse(type, "data always has the host's C layout; leave the layout argument out");
    }
    if (shape == SLANG_BYTE_ADDRESS_BUFFER) {
      argument.kind = Argument::Kind::byte_buffer;
      argument.type.size = 1;
      argument.type.alignment = 4;
    } else {
      argument.kind = Argument::Kind::buffer;
      argument.type = element(*type.getResourceResultType(),
                              argument.buffer_type.substr(argument.buffer_type.find('<') + 1));
    }
  }

  void read_layer(slang::TypeReflection& type, Argument& argument) const {
    read_buffer(field_type(type, 0), argument);
    const DType dtype = scalar_dtype(*field_type(type, 1).getElementType());
    if (dtype != DType::f16 && dtype != DType::f32) refuse(type, "a layer is of half or float");
    const auto width = [&](unsigned field) {
      const std::uint64_t count = length(field_type(type, field));
      if (count == 0 || count > kMaxMlpWidth) {
        refuse(type, text("a layer has 1 to {} inputs and outputs", kMaxMlpWidth));
      }
      return static_cast<std::uint32_t>(count);
    };
    argument.layer = {name_of(type), dtype, width(1), width(2)};
  }

  std::uint64_t length(slang::TypeReflection& array) const {
    return array.getElementCount(reinterpret_cast<SlangReflection*>(&program_));
  }

  Type repeated(slang::TypeReflection& whole, Type::Kind kind, Type element,
                std::uint64_t count) const {
    if (count == 0 || count > kLargestType / element.size) {
      refuse(whole, "its length must be known, above zero, and make at most 1 GiB");
    }
    Type type = {.kind = kind,
                 .name = name_of(whole),
                 .dtype = element.dtype,
                 .size = static_cast<std::uint32_t>(count * element.size),
                 .alignment = element.alignment,
                 .count = static_cast<std::uint32_t>(count)};
    type.members.push_back(std::move(element));
    return type;
  }

  Type scalar(slang::TypeReflection& type) const {
    const DType dtype = scalar_dtype(type);
    if (dtype == DType::opaque) refuse(type, "the host has no such scalar; pass its bits");
    const auto size = static_cast<std::uint32_t>(size_of(dtype));
    return {.name = name_of(type), .dtype = dtype, .size = size, .alignment = size};
  }

  Type matrix(slang::TypeReflection& type) const {
    if (program_.getTypeLayout(&type)->getMatrixLayoutMode() == SLANG_MATRIX_LAYOUT_COLUMN_MAJOR) {
      refuse(type, "matrices are stored by rows, as in C; remove column_major and transpose");
    }
    slang::TypeReflection& lane = *type.getElementType();
    Type row = repeated(type, Type::Kind::vector, scalar(lane), type.getColumnCount());
    row.name = text("vector<{},{}>", name_of(lane), row.count);
    return repeated(type, Type::Kind::matrix, std::move(row), type.getRowCount());
  }

  Type structure(slang::TypeReflection& type) const {
    if (type.getFieldCount() == 0) refuse(type, "it has no fields that the host could set");
    if (program_.getTypeLayout(&type)->getFieldCount() != type.getFieldCount()) {
      refuse(type, "it inherits fields; make its base a member");
    }
    Type result = {.kind = Type::Kind::structure, .name = name_of(type)};
    std::uint64_t end = 0;
    for (unsigned i = 0; i < type.getFieldCount(); ++i) {
      Type member = data(field_type(type, i));
      member.field = type.getFieldByIndex(i)->getName();
      member.offset = static_cast<std::uint32_t>(round_up(end, member.alignment));
      end = std::uint64_t{member.offset} + member.size;
      if (end > kLargestType) refuse(type, "it is larger than 1 GiB");
      result.alignment = std::max(result.alignment, member.alignment);
      result.members.push_back(std::move(member));
    }
    result.size = static_cast<std::uint32_t>(round_up(end, result.alignment));
    return result;
  }

  // Reflection shows an Atomic<T> as a T, except in the name of what holds it.
  Type element(slang::TypeReflection& type, const std::string& spelling) const {
    Type plain = data(type);
    if (!spelling.starts_with("Atomic<") || plain.kind == Type::Kind::array) return plain;
    Type atomic = repeated(type, Type::Kind::atomic, std::move(plain), 1);
    atomic.name = text("Atomic<{}>", atomic.name);
    return atomic;
  }

  Type handle(slang::TypeReflection& type) const {
    const std::string name = name_of(type);
    const std::string_view held = std::string_view(name).substr(name.find('<') + 1);
    const bool sampler = held.starts_with("SamplerState") || held.starts_with("SamplerComparison");
    if (!sampler && !held.starts_with("Texture") && !held.starts_with("_Texture")) {
      refuse(type, "a handle refers to a read-only texture or a sampler");
    }
    return {.kind = Type::Kind::handle, .name = name, .size = 8, .alignment = 4};
  }

  Type data(slang::TypeReflection& type) const {
    if (is_handle(type)) return handle(type);
    if (is_object(type)) {
      refuse(type, "inside a struct or array, use its Handle, or make it a parameter of its own");
    }
    switch (type.getKind()) {
      case Kind::Scalar:
        return scalar(type);
      case Kind::Enum:
        return repeated(type, Type::Kind::enumeration, data(*type.getElementType()), 1);
      case Kind::Vector:
        return repeated(type, Type::Kind::vector, scalar(*type.getElementType()), length(type));
      case Kind::Matrix:
        return matrix(type);
      case Kind::Array:
        return repeated(type, Type::Kind::array, element(*type.getElementType(), name_of(type)),
                        length(type));
      case Kind::Struct:
        return structure(type);
      case Kind::Resource:
        refuse(type, "a buffer inside a struct or array must become a parameter of its own");
      case Kind::ConstantBuffer:
      case Kind::ParameterBlock:
        refuse(type, "pass what it holds as `uniform` parameters");
      case Kind::Pointer:
        refuse(type, "what a pointer touches cannot be ordered; use a StructuredBuffer");
      case Kind::Interface:
        refuse(type, "make the kernel generic over the interface, and name the type");
      default:
        refuse(type, "parameters are buffers, tensors, textures, samplers and plain data");
    }
  }

  slang::ProgramLayout& program_;
  std::string name_;
};

}  // namespace

std::string name_of(slang::TypeReflection& type) {
  Owned<slang::IBlob> name;
  type.getFullName(name.put());
  return text_of(name);
}

bool is_handle(slang::TypeReflection& type) { return is_named(type, "DescriptorHandle"); }

slang::TypeReflection& declared_type(slang::VariableLayoutReflection& variable) {
  // A layout has only the numbers that a handle or an enumeration is made of.
  slang::TypeReflection* type = variable.getVariable() != nullptr ? variable.getType() : nullptr;
  const bool hidden = type != nullptr && (is_handle(*type) || type->getKind() == Kind::Enum);
  return hidden ? *type : *variable.getTypeLayout()->getType();
}

DType scalar_dtype(slang::TypeReflection& type) {
  using Scalar = slang::TypeReflection::ScalarType;
  static constexpr std::array<std::pair<Scalar, DType>, 13> kScalars = {{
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
      {Scalar::Float32, DType::f32},
      {Scalar::Float64, DType::f64},
  }};
  if (type.getKind() != Kind::Scalar) return DType::opaque;
  for (const auto& [scalar, dtype] : kScalars) {
    if (scalar == type.getScalarType()) return dtype;
  }
  return DType::opaque;
}

Argument reflect_argument(slang::ProgramLayout& program,
                          slang::VariableLayoutReflection& parameter) {
  return ArgumentReader(program, parameter.getName()).read(parameter);
}

}  // namespace plait::compiler
