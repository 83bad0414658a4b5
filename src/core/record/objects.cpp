#include "core/record/objects.hpp"

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/list/operands.hpp"
#include "core/state/texture_state.hpp"

namespace plait::detail {
namespace {

const ObjectHandle& object_in(const ArgView& arg) {
  return *static_cast<const ObjectHandle*>(arg.value);
}

const char* noun_of(ObjectKind kind) {
  if (kind == ObjectKind::texture) return "a texture";
  return kind == ObjectKind::sampler ? "a sampler" : "a top-level acceleration structure";
}

bool can_be(const Subtexture& view, Dimension wanted) {
  const Dimension own = view.info.dimension;
  switch (wanted) {
    case Dimension::d2:
      return own != Dimension::d3 && view.info.layers == 1;
    case Dimension::d2_array:
      return own != Dimension::d3;
    case Dimension::cube:
      return own == Dimension::cube || (own == Dimension::cube_array && view.info.layers == 6);
    case Dimension::cube_array:
      return is_cube(own);
    case Dimension::d3:
      break;
  }
  return own == Dimension::d3;
}

void check_texture(const Draft& draft, const Parameter& parameter, const Subtexture& view) {
  const FormatInfo& format = view.texture->format;
  const auto refuse = [&](const std::string& wanted, const char* remedy = "") {
    refuse_argument(draft, parameter,
                    text("takes {}, but {} is {}{}", wanted, view.name(), describe(view), remedy));
  };
  if (!can_be(view, parameter.dimension)) {
    const bool has_layer = parameter.dimension == Dimension::d2 && view.info.layers > 1;
    refuse(text("a {} texture", to_string(parameter.dimension)),
           has_layer ? "; pick one with layer()" : "");
  }
  if (parameter.multisampled != (view.whole().samples > 1)) {
    refuse(parameter.multisampled ? "a multisampled texture" : "a texture with one sample",
           parameter.multisampled ? "" : "; use the `resolve` of its attachment");
  }
  if (parameter.depth && !format.depth) refuse("a depth texture");
  const DType scalar = parameter.dtype == DType::f16 ? DType::f32 : parameter.dtype;
  if (scalar != format.scalar) refuse(text("texels of {}", to_string(parameter.dtype)));
  if (parameter.access == Access::read) return;

  if (view.info.mips != 1) refuse("one level to store to", "; pick it with mip()");
  if (scalar == DType::u32 && view.whole().format != Format::r32_uint) refuse("r32_uint");
  if (format.depth || format.srgb) refuse("a storage texture", "; that is neither depth nor sRGB");
  const std::size_t channels = parameter.size / size_of(parameter.dtype);
  // No storage texture is of float3, so float4 serves a format without alpha.
  if (channels != (format.channels == 3 ? 4 : format.channels)) {
    refuse(text("texels of {} channels", channels));
  }
  if (!view.texture->support.storage) {
    fail(Errc::unsupported, "{}: parameter '{}' stores to {}, but this device cannot store {}",
         draft.name(), parameter.name, view.name(), format.name);
  }
}

Operand place_object(Draft& draft, const Parameter& parameter, std::size_t offset,
                     const ArgView& arg) {
  auto& resource = static_cast<Resource&>(*Internal::allocation(object_in(arg)));
  const bool stored = parameter.access != Access::read;
  const bool accumulates = (arg.flags & kAccumulating) != 0;
  if ((arg.flags & (kPerThread | kAliased)) != 0 || (accumulates && !stored)) {
    refuse_argument(draft, parameter,
                    "cannot be marked so: beside buffers, only a storage texture can accumulate");
  }
  if (parameter.object == ObjectKind::texture) {
    const auto& view = *static_cast<const Subtexture*>(Internal::part(object_in(arg)));
    check_texture(draft, parameter, view);
    return place_texture(draft, view.as(parameter.dimension), offset,
                         stored ? hal::ViewUse::storage : hal::ViewUse::sampled,
                         accumulates ? Access::accumulate : *parameter.access);
  }
  if (parameter.object == ObjectKind::sampler &&
      static_cast<const SamplerState&>(resource).compares != parameter.depth) {
    refuse_argument(draft, parameter,
                    parameter.depth ? "is a SamplerComparisonState; give the sampler a `compare`"
                                    : "is a SamplerState, but the sampler has a `compare`");
  }
  draft.store(offset, hal::ObjectArgument{resource.object().handle, &resource.object()});
  return resource.whole(Access::read, offset);
}

}  // namespace

std::string describe(const ArgView& arg) {
  if ((arg.flags & kObject) == 0) return arg.buffer != nullptr ? "a buffer" : "a value";
  const Allocation* resource = Internal::allocation(object_in(arg));
  return resource != nullptr ? resource->name() : "an empty handle";
}

void pack_object(const Recording& list, Draft& draft, const Parameter& parameter,
                 const hal::Placement& placement, std::size_t operand, const ArgView& arg) {
  if ((arg.flags & kObject) == 0 || !object_in(arg) ||
      Internal::allocation(object_in(arg))->object_kind != parameter.object) {
    refuse_argument(draft, parameter,
                    text("takes {}, but got {}", noun_of(parameter.object), describe(arg)));
  }
  const Operand made = place_object(draft, parameter, placement.offset, arg);
  if (operand == draft.operands.size()) draft.operands.grow(1);
  draft.operands[operand] = made;
  check_operand(list, draft, operand);
}

}  // namespace plait::detail
