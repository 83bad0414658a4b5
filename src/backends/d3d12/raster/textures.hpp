// Makes textures, their views and samplers.
#pragma once

#include <memory>

#include "backends/d3d12/driver/context.hpp"

namespace plait::d3d12 {

/// Throws out_of_memory.
std::unique_ptr<Texture> make_texture(const Context& context, const hal::TextureInfo& info);
std::unique_ptr<View> make_view(const Context& context, const Texture& texture,
                                const hal::ViewInfo& info);
std::unique_ptr<Sampler> make_sampler(const SamplerDesc& desc);

D3D12_SHADER_RESOURCE_VIEW_DESC sampled_view(const Texture& texture, const hal::ViewInfo& part);

/// The descriptors of attachments. A list copies them as it is recorded, so they can be written
/// again at once. Each shows the first level of `part`. The layers of a volume are its slices.
class Attachments {
 public:
  explicit Attachments(const Context& context);

  D3D12_CPU_DESCRIPTOR_HANDLE color(std::size_t index, const Texture& texture,
                                    const hal::ViewInfo& part);
  D3D12_CPU_DESCRIPTOR_HANDLE depth(const Texture& texture, const hal::ViewInfo& part);

 private:
  ID3D12Device& device_;
  Com<ID3D12DescriptorHeap> colors_, depths_;
};

}  // namespace plait::d3d12
