#include "compiler/worker/leaves.hpp"

#include <algorithm>
#include <array>

#include <plait/mlp.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "compiler/worker/layouts.hpp"
#include "compiler/worker/objects.hpp"
#include "compiler/worker/types.hpp"

namespace plait::compiler {
namespace {

using Kind = slang::TypeReflection::Kind;
using Layout = slang::TypeLayoutReflection;
using Type = slang::TypeReflection;
using Variable = slang::VariableLayoutReflection;
using shader::Binding;

constexpr std::uint64_t kLargestType = std::uint64_t{1} << 30;
constexpr std::size_t kLargestRank = 8;

[[noreturn]] void refuse(Type& type, std::string_view reason) {
  throw Refusal{text("cannot use {}: {}", name_of(type), reason)};
}

bool is_own(Layout& layout, std::string_view name) {
  return layout.getKind() == Kind::Struct && is_named(*layout.getType(), name) &&
         layout.getFieldCount() != 0 &&
         layout.getFieldByIndex(0)->getName() == std::string_view("plait_data");
}

void check_handle(Type& type) {
  const std::string name = name_of(type);
  const std::string_view held = std::string_view(name).substr(name.find('<') + 1);
  const bool sampler = held.starts_with("SamplerState") || held.starts_with("SamplerComparison");
  if (!sampler && !held.starts_with("Texture") && !held.starts_with("_Texture")) {
    refuse(type, "a handle refers to a read-only texture or a sampler");
  }
}

// Plain data, as C would lay it out.
struct Data {
  DType dtype = DType::opaque;  ///< The scalar underneath, unless it has structs or handles.
  std::uint64_t size = 0;
  std::uint32_t alignment = 1;
  DataType type = {};
};

Data repeated(Data data, std::uint64_t count) {
  data.size = std::min(saturating_multiply(data.size, count), kLargestType + 1);
  data.type = type_if_possible([&] { return DataType::array(data.type, count); });
  return data;
}

Data data_of(Layout& layout, Type& type, slang::ProgramLayout& program);

Data data_of_struct(Layout& layout, slang::ProgramLayout& program) {
  Data data;
  std::vector<Field> fields;
  for (unsigned i = 0; i < layout.getFieldCount(); ++i) {
    Variable& field = *layout.getFieldByIndex(i);
    const Data part = data_of(*field.getTypeLayout(), declared_type(field), program);
    const std::uint64_t offset = round_up(data.size, part.alignment);
    data.size = offset + part.size;
    data.alignment = std::max(data.alignment, part.alignment);
    if (is_base(field) && part.type) {
      fields.assign(part.type.fields().begin(), part.type.fields().end());
    } else if (part.size != 0) {
      fields.push_back({field.getName(), part.type, offset});
    }
  }
  data.size = round_up(data.size, data.alignment);
  data.type = type_if_possible(
      [&] { return DataType::structure(name_of(*layout.getType()), data.size, fields); });
  return data;
}

// `type` is as declared, since a layout has only the numbers that a handle is made of.
Data data_of(Layout& layout, Type& type, slang::ProgramLayout& program) {
  if (is_handle(type)) {
    check_handle(type);
    return {DType::opaque, 8, 4, DataType::bytes(8)};
  }
  Type& laid = *layout.getType();
  const auto scalar = [&](Type& lane) -> Data {
    const DType dtype = scalar_dtype(lane);
    if (dtype == DType::opaque) refuse(type, "the host has no such scalar; pass its bits");
    return {dtype, size_of(dtype), static_cast<std::uint32_t>(size_of(dtype)),
            DataType::number(dtype)};
  };
  switch (layout.getKind()) {
    case Kind::Scalar:
      return scalar(laid);
    case Kind::Vector:
      return repeated(scalar(*laid.getElementType()), length_of(laid, program));
    case Kind::Matrix: {
      unsigned lines = laid.getRowCount(), lanes = laid.getColumnCount();
      if (layout.getMatrixLayoutMode() == SLANG_MATRIX_LAYOUT_COLUMN_MAJOR) std::swap(lines, lanes);
      return repeated(repeated(scalar(*laid.getElementType()), lanes), lines);
    }
    case Kind::Array:
      return repeated(data_of(*layout.getElementTypeLayout(), *laid.getElementType(), program),
                      length_of(laid, program));
    case Kind::Struct:
      return data_of_struct(layout, program);
    case Kind::Pointer:
      refuse(type, "what a pointer in memory touches cannot be ordered; store an index");
    case Kind::Interface:
      refuse(type, "make the kernel generic over the interface, and name the type");
    default:
      refuse(type, "a buffer holds plain data, and a texture or a sampler only as its Handle");
  }
}

// Sets the type of a value, or of a buffer's elements.
void describe_data(Layout& layout, Type& type, slang::ProgramLayout& program, Binding& binding) {
  const Data data = data_of(layout, type, program);
  if (data.size == 0 || data.size > kLargestType) {
    refuse(type, "its size must be known, above zero, and at most 1 GiB");
  }
  binding.parameter.dtype = data.dtype;
  binding.parameter.size = data.size;
  binding.alignment = data.alignment;
  if (data.type && (data.type.element() || !data.type.fields().empty())) {
    binding.parameter.type = data.type;
  }
}

void describe_buffer(Layout& layout, slang::ProgramLayout& program, Binding& binding) {
  Type& type = *layout.getType();
  const SlangResourceAccess access = type.getResourceAccess();
  const SlangResourceShape shape = type.getResourceShape();
  if (access == SLANG_RESOURCE_ACCESS_RASTER_ORDERED ||
      (shape != SLANG_STRUCTURED_BUFFER && shape != SLANG_BYTE_ADDRESS_BUFFER &&
       shape != SLANG_TEXTURE_BUFFER)) {
    refuse(type,
           "buffers are (RW)StructuredBuffer, (RW)Buffer, (RW)ByteAddressBuffer and (RW)Tensor");
  }
  const bool reads =
      access == SLANG_RESOURCE_ACCESS_READ || access == SLANG_RESOURCE_ACCESS_CONSUME;
  binding.parameter.access = reads ? Access::read : Access::write;
  if (shape == SLANG_STRUCTURED_BUFFER) {
    return describe_data(*layout.getElementTypeLayout(), *type.getResourceResultType(), program,
                         binding);
  }
  if (shape == SLANG_TEXTURE_BUFFER) {
    if (is_normalised(type)) refuse(type, "a buffer has no format; leave out unorm and snorm");
    Type& element = *type.getResourceResultType();
    return describe_data(*program.getTypeLayout(&element), element, program, binding);
  }
  binding.parameter.size = 1;
  binding.alignment = 4;
}

void describe_pointer(Layout& layout, Type& type, slang::ProgramLayout& program, Binding& binding) {
  slang::GenericReflection& arguments = *type.getGenericContainer();
  Type& target = *arguments.getConcreteType(arguments.getTypeParameter(0));
  const bool writable = arguments.getConcreteIntVal(arguments.getValueParameter(0)) == 0;
  binding.parameter.access = writable ? Access::write : Access::read;
  Type& rules = *arguments.getConcreteType(arguments.getTypeParameter(1));
  if (!is_named(rules, "DefaultDataLayout") && !is_named(rules, "CDataLayout")) {
    refuse(type, "what a pointer reaches has the C layout; use a StructuredBuffer for another");
  }
  Layout& reached = *layout.getElementTypeLayout();
  if (name_of(target) == "void") {
    binding.parameter.size = 1;
  } else if (reached.getSize() == SLANG_UNBOUNDED_SIZE) {
    // A struct that ends in an array of any length takes bytes.
    binding.parameter.size = 1;
    binding.alignment = data_of(reached, target, program).alignment;
  } else {
    describe_data(reached, target, program, binding);
  }
}

// Its pointer is to an array of rows, which says its shape.
void describe_layer(Type& type, Layout& pointer, slang::ProgramLayout& program, Binding& binding) {
  Type& rows = *pointer.getElementTypeLayout()->getType();
  Type& row = *rows.getElementType();
  const DType dtype = scalar_dtype(*row.getElementType());
  if (dtype != DType::f16 && dtype != DType::f32) refuse(type, "a layer is of half or float");
  const auto width = [&](Type& array) {
    const std::size_t count = length_of(array, program);
    if (count == 0 || count > kMaxMlpWidth) {
      refuse(type, text("a layer has 1 to {} inputs and outputs", kMaxMlpWidth));
    }
    return static_cast<std::uint32_t>(count);
  };
  constexpr std::uint32_t kLoadBytes = 16;
  binding.alignment = kLoadBytes;
  binding.parameter = {.name = binding.parameter.name,
                       .access = Access::read,
                       .dtype = dtype,
                       .size = kLoadBytes,
                       .inputs = width(rows),
                       .outputs = width(row)};
}

}  // namespace

bool is_data(Layout& layout) {
  if (layout.getKind() == Kind::Array) return is_data(*layout.getElementTypeLayout());
  if (layout.getKind() != Kind::Struct) {
    constexpr std::array kData = {Kind::Scalar, Kind::Vector, Kind::Matrix, Kind::Enum};
    return std::ranges::count(kData, layout.getKind()) != 0;
  }
  for (unsigned i = 0; i < layout.getFieldCount(); ++i) {
    if (!is_data(*layout.getFieldByIndex(i)->getTypeLayout())) return false;
  }
  return true;
}

bool is_tensor(Layout& layout) { return is_own(layout, "Tensor") || is_own(layout, "RWTensor"); }

bool is_one_parameter(Layout& layout) {
  return is_tensor(layout) || is_own(layout, "PlaitRaw") || is_own(layout, "PlaitRWRaw") ||
         is_own(layout, "MlpLayer");
}

void describe_leaf(Layout& layout, Type& type, slang::ProgramLayout& program, Binding& binding) {
  Parameter& parameter = binding.parameter;
  if (is_object(type)) {
    const std::string_view fault = read_object(type, parameter);
    if (!fault.empty()) refuse(type, fault);
  } else if (layout.getKind() == Kind::Resource) {
    describe_buffer(layout, program, binding);
  } else if (layout.getKind() == Kind::Pointer) {
    describe_pointer(layout, type, program, binding);
  } else if (is_tensor(layout)) {
    describe_buffer(*layout.getFieldByIndex(0)->getTypeLayout(), program, binding);
    parameter.rank = length_of(*layout.getFieldByIndex(1)->getType(), program);
    if (parameter.rank < 1 || parameter.rank > kLargestRank) {
      refuse(type, "a tensor has 1 to 8 dimensions");
    }
  } else if (is_own(layout, "MlpLayer")) {
    describe_layer(type, *layout.getFieldByIndex(0)->getTypeLayout(), program, binding);
  } else if (is_one_parameter(layout)) {
    parameter.access = is_own(layout, "PlaitRaw") ? Access::read : Access::write;
    parameter.any_view = true;
  } else if (is_data(layout) || is_handle(type) || layout.getKind() == Kind::Interface) {
    describe_data(layout, type, program, binding);
  } else {
    refuse(type, "parameters are buffers, tensors, textures, samplers and plain data");
  }
}

}  // namespace plait::compiler
