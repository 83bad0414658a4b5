// The device's one descriptor set: an array each of samplers, sampled images and storage images.
//
// Shaders index them with numbers from their argument block, or from any buffer. So a texture
// argument is no more a part of a command buffer than a buffer's address is, and a bindless handle
// is the same number.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>

#include "backends/vulkan/pipeline.hpp"

namespace plait::vulkan {

/// The set is allocated at its first use, which a program without textures never makes.
class Descriptors {
 public:
  static void create_layout(const Context& context, VkDescriptorSetLayout* layout);

  Descriptors(const Context& context, const Layout& layout);

  /// These return an index that is not zero, or throw out_of_memory. A view has the same one in
  /// both arrays of images.
  std::uint32_t add_view(VkImageView view, VkImageUsageFlags usage);
  /// The index is even. Its twin without filters gets the next; see spirv/unfiltered.hpp.
  std::uint32_t add_sampler(VkSampler sampler, const VkSamplerCreateInfo& info);
  /// Once no unfinished batch uses it. Where the device has null descriptors, the index then reads
  /// as zeros until it is handed out again, as index zero does.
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
  VkSampler blank_sampler_ = VK_NULL_HANDLE;  ///< One of those.
  Owned<VkDescriptorPool, &VolkDeviceTable::vkDestroyDescriptorPool> pool_;
  VkDescriptorSet set_ = VK_NULL_HANDLE;
  Indices views_, samplers_;
};

}  // namespace plait::vulkan
