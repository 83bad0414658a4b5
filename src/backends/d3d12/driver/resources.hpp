// Buffers, textures and samplers, as command lists use them.
#pragma once

#include <cstdint>

#include <plait/hal/raster.hpp>

#include "backends/d3d12/driver/adapter.hpp"

namespace plait::d3d12 {

inline constexpr auto kShaderRead =
    D3D12_RESOURCE_STATES(int{D3D12_RESOURCE_STATE_PIXEL_SHADER_RESOURCE} |
                          int{D3D12_RESOURCE_STATE_NON_PIXEL_SHADER_RESOURCE});

/// It is an Object only for its `id`, so that everything that a binding can name has one. Between
/// lists it is in the common state, to which Direct3D returns every buffer by itself.
struct Buffer : hal::Object {
  Com<ID3D12Resource> native;
};

struct Range {
  /// Where it is bound. Small allocations are bound whole, so that the views of one share a root
  /// descriptor, and a list can be used again with other views.
  std::uint64_t window() const {
    constexpr std::uint64_t kLargestWhole = 256 << 20;
    return buffer->bytes <= kLargestWhole ? 0 : offset & ~(kBindingAlignment - 1);
  }

  const Buffer* buffer = nullptr;
  std::uint64_t offset = 0, bytes = 0;
};

inline Range range_of(const hal::Binding& binding) {
  return {static_cast<const Buffer*>(binding.memory), binding.offset, binding.bytes};
}

struct Texture : hal::Texture {
  /// Depth and stencil are planes.
  UINT planes() const { return info_of(info.format).stencil ? 2 : 1; }
  UINT subresource(UINT mip, UINT layer, UINT plane = 0) const {
    return mip + info.mips * (layer + info.layers * plane);
  }

  Com<ID3D12Resource> native;
  D3D12_RESOURCE_STATES rest = kShaderRead;  ///< Its state between lists.
};

inline const Texture& texture_of(const hal::TextureView& view) {
  return static_cast<const Texture&>(*view.texture);
}

/// Lists write its descriptor into their own heaps, so it holds only the description for its use.
struct View : hal::TextureView {
  D3D12_SHADER_RESOURCE_VIEW_DESC sampled = {};
  D3D12_UNORDERED_ACCESS_VIEW_DESC storage = {};
  bool can_be_loaded = false;  ///< As a storage texture.
};

struct Sampler : hal::Object {
  D3D12_SAMPLER_DESC desc = {};
};

inline const hal::Object& object_at(const std::byte* place) {
  return *reinterpret_cast<const hal::ObjectArgument*>(place)->object;
}

}  // namespace plait::d3d12
