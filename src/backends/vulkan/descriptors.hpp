// The device's one descriptor set: an array each of samplers, sampled images and storage images.
//
// Shaders index them with numbers from their argument block, or from any buffer. So a command
// buffer does not depend on which textures are passed, and a bindless handle is just such an index.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>

#include "backends/vulkan/pipeline.hpp"

namespace plait::vulkan {

/// The set is allocated on first use, so a program without textures never pays for it.
class Descriptors {
 public:
  static void create_layout(const Context& context, VkDescriptorSetLayout* layout);

  Descriptors(const Context& context, const Layout& layout);

  /// These return an index that is not zero, or throw out_of_memory. A view has the same one in
  /// both arrays of images.
  std::uint32_t add_view(VkImageView view, VkImageUsageFlags usage);
  /// The index is even. The next index gets a copy without filters; see spirv/unfiltered.hpp.
  std::uint32_t add_sampler(VkSampler sampler, const VkSamplerCreateInfo& info);
  /// Call these once no unfinished batch uses the index. Where the device has null descriptors, the
  /// index then reads as zeros until it is handed out again, as index zero does.
  void remove_view(std::uint32_t index);
  void remove_sampler(std::uint32_t index);

  void bind(VkCommandBuffer commands, Layout::Kind kind);

 private:
  enum Array : std::uint32_t { samplers, sampled_images, storage_images };

  struct Indices {
    std::uint32_t take(std::uint32_t room, const char* what);

    std::uint32_t next = 1;
    std::deque<std::uint32_t> free;
  };

  void prepare();
  void write(Array array, std::uint32_t index, VkSampler sampler, VkImageView view) const;
  void blank_view(std::uint32_t index) const;
  void write_samplers(std::uint32_t index, VkSampler sampler, VkSampler twin) const;
  VkSampler unfiltered(const VkSamplerCreateInfo& like);

  const Context& context_;
  const Layout& layout_;
  std::mutex mutex_;
  std::map<std::array<VkSamplerAddressMode, 3>,
           Owned<VkSampler, &VolkDeviceTable::vkDestroySampler>>
      unfiltered_;
  /// One of `unfiltered_`. It fills the indices that are not in use.
  VkSampler blank_sampler_ = VK_NULL_HANDLE;
  Owned<VkDescriptorPool, &VolkDeviceTable::vkDestroyDescriptorPool> pool_;
  VkDescriptorSet set_ = VK_NULL_HANDLE;
  Indices views_, samplers_;
};

}  // namespace plait::vulkan
