#include "compiler/worker/objects.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "compiler/worker/arguments.hpp"

namespace plait::compiler {
namespace {

using Kind = slang::TypeReflection::Kind;

struct Shape {
  unsigned flags;
  Dimension dimension;
  std::string_view suffix;  ///< Of its type's name.
  bool stores;
};

constexpr auto kShapes = std::to_array<Shape>({
    {SLANG_TEXTURE_2D, Dimension::d2, "2D", true},
    {SLANG_TEXTURE_2D_ARRAY, Dimension::d2_array, "2DArray", true},
    {SLANG_TEXTURE_3D, Dimension::d3, "3D", true},
    {SLANG_TEXTURE_CUBE, Dimension::cube, "Cube", false},
    {SLANG_TEXTURE_CUBE_ARRAY, Dimension::cube_array, "CubeArray", false},
    {SLANG_TEXTURE_2D_MULTISAMPLE, Dimension::d2, "2DMS", false},
});

std::string_view read_texel(slang::TypeReflection& texel, Argument& argument) {
  const bool vector = texel.getKind() == Kind::Vector;
  const DType dtype = scalar_dtype(vector ? *texel.getElementType() : texel);
  const auto lanes = static_cast<std::uint32_t>(vector ? texel.getElementCount() : 1);
  argument.type = {.name = name_of(texel), .dtype = dtype, .size = 4 * lanes};
  if (argument.buffer_type.find("norm ") != std::string::npos) {
    return "a texture's format says whether it is normalised; leave out unorm and snorm";
  }
  if (argument.writable) {
    const bool typed = (dtype == DType::f32 && lanes != 3) || (dtype == DType::u32 && lanes == 1);
    return typed ? "" : "a storage texture holds float, float2, float4 or uint";
  }
  const bool typed = dtype == DType::f32 || dtype == DType::i32 || dtype == DType::u32;
  return typed ? "" : "a texture gives one to four lanes of float, int or uint";
}

std::string_view read_texture(slang::TypeReflection& type, Argument& argument) {
  const unsigned flags = type.getResourceShape();
  if ((flags & SLANG_TEXTURE_COMBINED_FLAG) != 0) return "take a texture and a SamplerState apart";
  const auto* shape = std::find_if(kShapes.begin(), kShapes.end(), [&](const Shape& one) {
    return one.flags == (flags & ~unsigned{SLANG_TEXTURE_SHADOW_FLAG});
  });
  if (shape == kShapes.end()) {
    return "textures are 2D, 2D arrays, multisampled 2D, cubes, cube arrays and 3D";
  }
  const SlangResourceAccess access = type.getResourceAccess();
  const bool write_only = access == SLANG_RESOURCE_ACCESS_WRITE;
  argument.writable = write_only || access == SLANG_RESOURCE_ACCESS_READ_WRITE;
  if (argument.writable ? !shape->stores : access != SLANG_RESOURCE_ACCESS_READ) {
    return "storage textures are RWTexture2D, RWTexture2DArray and RWTexture3D";
  }
  Argument::Object& object = argument.object;
  object = {.kind = ObjectKind::texture,
            .dimension = shape->dimension,
            .depth = (flags & SLANG_TEXTURE_SHADOW_FLAG) != 0,
            .multisampled = (flags & SLANG_TEXTURE_MULTISAMPLE_FLAG) != 0};
  const std::string_view fault = read_texel(*type.getResourceResultType(), argument);
  // Slang's own spelling of some of these names types that it does not accept.
  const char* prefix = write_only ? "W" : argument.writable ? "RW" : "";
  argument.buffer_type = object.depth
                             ? text("DepthTexture{}", shape->suffix)
                             : text("{}Texture{}<{} >", prefix, shape->suffix, argument.type.name);
  return fault;
}

}  // namespace

bool is_object(slang::TypeReflection& type) {
  if (type.getKind() != Kind::Resource) return type.getKind() == Kind::SamplerState;
  const unsigned shape = type.getResourceShape() & SLANG_RESOURCE_BASE_SHAPE_MASK;
  return shape == SLANG_ACCELERATION_STRUCTURE ||
         (shape >= SLANG_TEXTURE_1D && shape <= SLANG_TEXTURE_CUBE);
}

std::string_view read_object(slang::TypeReflection& type, Argument& argument) {
  argument.kind = Argument::Kind::object;
  argument.buffer_type = name_of(type);
  if (type.getKind() == Kind::SamplerState) {
    argument.object = {.kind = ObjectKind::sampler,
                       .depth = argument.buffer_type == "SamplerComparisonState"};
  } else if (type.getResourceShape() == SLANG_ACCELERATION_STRUCTURE) {
    argument.object = {.kind = ObjectKind::structure};
  } else {
    return read_texture(type, argument);
  }
  return {};
}

}  // namespace plait::compiler
