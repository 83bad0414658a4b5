#include "compiler/worker/objects.hpp"

#include <algorithm>
#include <array>

#include "compiler/worker/types.hpp"

namespace plait::compiler {
namespace {

using Kind = slang::TypeReflection::Kind;

struct Shape {
  unsigned flags;
  Dimension dimension;
  bool stores;
};

constexpr auto kShapes = std::to_array<Shape>({
    {SLANG_TEXTURE_2D, Dimension::d2, true},
    {SLANG_TEXTURE_2D_ARRAY, Dimension::d2_array, true},
    {SLANG_TEXTURE_3D, Dimension::d3, true},
    {SLANG_TEXTURE_CUBE, Dimension::cube, false},
    {SLANG_TEXTURE_CUBE_ARRAY, Dimension::cube_array, false},
    {SLANG_TEXTURE_2D_MULTISAMPLE, Dimension::d2, false},
});

std::string_view read_texel(slang::TypeReflection& texture, Parameter& parameter) {
  slang::TypeReflection& texel = *texture.getResourceResultType();
  const bool vector = texel.getKind() == Kind::Vector;
  const DType dtype = scalar_dtype(vector ? *texel.getElementType() : texel);
  const auto lanes = static_cast<std::uint32_t>(vector ? texel.getElementCount() : 1);
  parameter.dtype = dtype;
  parameter.size = std::size_t{4} * lanes;
  if (is_normalised(texture)) {
    return "a texture's format says whether it is normalised; leave out unorm and snorm";
  }
  if (parameter.access == Access::write) {
    const bool typed = (dtype == DType::f32 && lanes != 3) || (dtype == DType::u32 && lanes == 1);
    return typed ? "" : "a storage texture holds float, float2, float4 or uint";
  }
  const bool typed = dtype == DType::f32 || dtype == DType::i32 || dtype == DType::u32;
  return typed ? "" : "a texture gives one to four lanes of float, int or uint";
}

std::string_view read_texture(slang::TypeReflection& type, Parameter& parameter) {
  const unsigned flags = type.getResourceShape() & ~unsigned{SLANG_TEXTURE_COMBINED_FLAG};
  const auto shape = std::find_if(kShapes.begin(), kShapes.end(), [&](const Shape& one) {
    return one.flags == (flags & ~unsigned{SLANG_TEXTURE_SHADOW_FLAG});
  });
  if (shape == kShapes.end()) {
    return "textures are 2D, 2D arrays, multisampled 2D, cubes, cube arrays and 3D";
  }
  const SlangResourceAccess access = type.getResourceAccess();
  const bool writable =
      access == SLANG_RESOURCE_ACCESS_WRITE || access == SLANG_RESOURCE_ACCESS_READ_WRITE;
  if (writable ? !shape->stores : access != SLANG_RESOURCE_ACCESS_READ) {
    return "storage textures are RWTexture2D, RWTexture2DArray and RWTexture3D";
  }
  if (writable) parameter.access = Access::write;
  parameter.object = ObjectKind::texture;
  parameter.dimension = shape->dimension;
  parameter.depth = (flags & SLANG_TEXTURE_SHADOW_FLAG) != 0;
  parameter.multisampled = (flags & SLANG_TEXTURE_MULTISAMPLE_FLAG) != 0;
  return read_texel(type, parameter);
}

}  // namespace

bool is_object(slang::TypeReflection& type) {
  if (type.getKind() != Kind::Resource) return type.getKind() == Kind::SamplerState;
  const unsigned shape = type.getResourceShape() & SLANG_RESOURCE_BASE_SHAPE_MASK;
  return shape == SLANG_ACCELERATION_STRUCTURE ||
         (shape >= SLANG_TEXTURE_1D && shape <= SLANG_TEXTURE_CUBE);
}

std::string_view read_object(slang::TypeReflection& type, Parameter& parameter) {
  parameter.access = Access::read;
  if (type.getKind() == Kind::SamplerState) {
    parameter.object = ObjectKind::sampler;
    parameter.depth = is_named(type, "SamplerComparisonState");
  } else if (type.getResourceShape() == SLANG_ACCELERATION_STRUCTURE) {
    parameter.object = ObjectKind::structure;
  } else {
    return read_texture(type, parameter);
  }
  return {};
}

}  // namespace plait::compiler
