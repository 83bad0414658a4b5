// Textures, their views, and samplers.
//
// An image goes into the general layout when it is zeroed and stays there, and all the queues that
// run shaders share it. So the barriers that order buffers order textures too, and a command buffer
// does not depend on what ran before it.
#pragma once

#include <plait/hal/raster.hpp>

#include "backends/vulkan/shared_state.hpp"

namespace plait::vulkan {

struct Texture final : hal::Texture {
  /// Null when the memory has run out.
  static std::unique_ptr<Texture> create(SharedState& shared, const hal::TextureInfo& info,
                                         const FormatSupport& support);

  Image image;
  bool filtered = false;
};

inline const Texture& texture_of(const hal::TextureView& view) {
  return static_cast<const Texture&>(*view.texture);
}

/// A sampled or storage view's `handle` is its index in Descriptors.
class TextureView final : public hal::TextureView {
 public:
  TextureView(SharedState& shared, const Texture& whole, const hal::ViewInfo& part);
  ~TextureView() override;
  VkImageView get() const { return view_.get(); }

 private:
  Descriptors& descriptors_;
  Owned<VkImageView, &VolkDeviceTable::vkDestroyImageView> view_;
};

class Sampler final : public hal::Object {
 public:
  Sampler(SharedState& shared, const SamplerDesc& desc);
  ~Sampler() override;

 private:
  Descriptors& descriptors_;
  Owned<VkSampler, &VolkDeviceTable::vkDestroySampler> sampler_;
};

}  // namespace plait::vulkan
