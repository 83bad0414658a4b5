// Textures, their views, and samplers.
#pragma once

#include <mutex>

#include <plait/hal/raster.hpp>

#include "backends/webgpu/driver/context.hpp"

namespace plait::webgpu {

/// WebGPU zeroes it before its first use. Its memory is freed once submitted work is done with it,
/// whatever bind group still names it.
struct Texture final : hal::Texture {
  /// Throws out_of_memory. `device_mutex` is held while it is destroyed.
  Texture(const Context& context, std::mutex& device_mutex, const hal::TextureInfo& shape,
          const FormatSupport& support);
  ~Texture() override;

  Handle<WGPUTexture> native;
  bool filtered;
  std::mutex& mutex;
};

struct View final : hal::TextureView {
  Handle<WGPUTextureView> native;
};

struct Sampler final : hal::Object {
  Sampler(const Context& context, const SamplerDesc& desc);

  Handle<WGPUSampler> native;
  Handle<WGPUSampler> nearest;  ///< Used instead, with a format that WebGPU will not filter.
};

inline const Texture& texture_of(const hal::TextureView& view) {
  return static_cast<const Texture&>(*view.texture);
}

/// Null if there is no view.
inline WGPUTextureView native_view(const hal::ObjectArgument& argument) {
  const auto* view = static_cast<const View*>(argument.object);
  return view != nullptr ? view->native.get() : nullptr;
}

Handle<WGPUTextureView> make_view(const Texture& texture, const hal::ViewInfo& info);

WGPUTextureViewDimension to_wgpu(Dimension dimension);
WGPUCompareFunction to_wgpu(Compare compare);

}  // namespace plait::webgpu
