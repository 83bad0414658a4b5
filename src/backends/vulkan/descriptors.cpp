#include "backends/vulkan/descriptors.hpp"

#include <array>

#include "base/error.hpp"

namespace plait::vulkan {
namespace {

/// The set's three arrays, in the order of their bindings in generated code.
std::array<VkDescriptorPoolSize, 3> arrays_of(const Adapter& adapter) {
  return {{{VK_DESCRIPTOR_TYPE_SAMPLER, 2 * adapter.max_samplers},
           {VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, adapter.max_views},
           {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, adapter.max_views}}};
}

}  // namespace

void Descriptors::create_layout(const Context& context, VkDescriptorSetLayout* layout) {
  const auto arrays = arrays_of(context.adapter);
  std::array<VkDescriptorSetLayoutBinding, arrays.size()> bindings = {};
  std::array<VkDescriptorBindingFlags, arrays.size()> flags = {};
  for (std::uint32_t binding = 0; binding < arrays.size(); ++binding) {
    bindings[binding] = {binding, arrays[binding].type, arrays[binding].descriptorCount,
                         VK_SHADER_STAGE_ALL};
    flags[binding] = VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT |
                     VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT |
                     VK_DESCRIPTOR_BINDING_UPDATE_UNUSED_WHILE_PENDING_BIT;
  }
  const VkDescriptorSetLayoutBindingFlagsCreateInfo flagged = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO,
      .bindingCount = flags.size(),
      .pBindingFlags = flags.data()};
  const VkDescriptorSetLayoutCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .pNext = &flagged,
      .flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT,
      .bindingCount = bindings.size(),
      .pBindings = bindings.data()};
  check(context.vk.vkCreateDescriptorSetLayout(context.device, &info, nullptr, layout),
        "vkCreateDescriptorSetLayout");
}

Descriptors::Descriptors(const Context& context, const Layout& layout)
    : context_(context), layout_(layout), pool_(context) {}

void Descriptors::prepare() {
  if (set_ != VK_NULL_HANDLE) return;
  const VolkDeviceTable& vk = context_.vk;
  blank_sampler_ = unfiltered({});
  if (pool_.get() == VK_NULL_HANDLE) {
    const auto arrays = arrays_of(context_.adapter);
    const VkDescriptorPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .flags = VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT,
        .maxSets = 1,
        .poolSizeCount = arrays.size(),
        .pPoolSizes = arrays.data()};
    check(vk.vkCreateDescriptorPool(context_.device, &info, nullptr, pool_.out()),
          "vkCreateDescriptorPool");
  }
  VkDescriptorSetLayout layout = layout_.set();
  const VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                            .descriptorPool = pool_.get(),
                                            .descriptorSetCount = 1,
                                            .pSetLayouts = &layout};
  check(vk.vkAllocateDescriptorSets(context_.device, &info, &set_), "vkAllocateDescriptorSets");
  write_samplers(0, blank_sampler_, blank_sampler_);
  blank_view(0);
}

// Reuses the index that has been free the longest, so that a stale handle reads zeros for as long
// as possible.
std::uint32_t Descriptors::Indices::take(std::uint32_t room, const char* what) {
  if (next < room) return next++;
  if (free.empty()) {
    fail(Errc::out_of_memory, "the device has room for {} {}, and all are in use", room - 1, what);
  }
  const std::uint32_t index = free.front();
  free.pop_front();
  return index;
}

void Descriptors::write(Array array, std::uint32_t index, VkSampler sampler,
                        VkImageView view) const {
  const VkDescriptorImageInfo image = {sampler, view, VK_IMAGE_LAYOUT_GENERAL};
  const VkWriteDescriptorSet info = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = set_,
                                     .dstBinding = array,
                                     .dstArrayElement = index,
                                     .descriptorCount = 1,
                                     .descriptorType = arrays_of(context_.adapter)[array].type,
                                     .pImageInfo = &image};
  context_.vk.vkUpdateDescriptorSets(context_.device, 1, &info, 0, nullptr);
}

void Descriptors::blank_view(std::uint32_t index) const {
  if (!context_.adapter.features.robustness.nullDescriptor) return;
  write(sampled_images, index, VK_NULL_HANDLE, VK_NULL_HANDLE);
  write(storage_images, index, VK_NULL_HANDLE, VK_NULL_HANDLE);
}

std::uint32_t Descriptors::add_view(VkImageView view, VkImageUsageFlags usage) {
  const std::lock_guard lock(mutex_);
  prepare();
  const std::uint32_t index = views_.take(context_.adapter.max_views, "views of textures");
  if ((usage & VK_IMAGE_USAGE_SAMPLED_BIT) != 0) write(sampled_images, index, VK_NULL_HANDLE, view);
  if ((usage & VK_IMAGE_USAGE_STORAGE_BIT) != 0) write(storage_images, index, VK_NULL_HANDLE, view);
  return index;
}

void Descriptors::write_samplers(std::uint32_t index, VkSampler sampler, VkSampler twin) const {
  write(samplers, index, sampler, VK_NULL_HANDLE);
  write(samplers, index + 1, twin, VK_NULL_HANDLE);
}

VkSampler Descriptors::unfiltered(const VkSamplerCreateInfo& like) {
  auto& sampler =
      unfiltered_.try_emplace({like.addressModeU, like.addressModeV, like.addressModeW}, context_)
          .first->second;
  if (sampler.get() != VK_NULL_HANDLE) return sampler.get();
  const VkSamplerCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
                                    .addressModeU = like.addressModeU,
                                    .addressModeV = like.addressModeV,
                                    .addressModeW = like.addressModeW,
                                    .maxLod = VK_LOD_CLAMP_NONE};
  check(context_.vk.vkCreateSampler(context_.device, &info, nullptr, sampler.out()),
        "vkCreateSampler");
  return sampler.get();
}

std::uint32_t Descriptors::add_sampler(VkSampler sampler, const VkSamplerCreateInfo& info) {
  const std::lock_guard lock(mutex_);
  prepare();
  const bool filters = info.magFilter != VK_FILTER_NEAREST || info.minFilter != VK_FILTER_NEAREST ||
                       info.mipmapMode != VK_SAMPLER_MIPMAP_MODE_NEAREST;
  VkSampler twin = filters ? unfiltered(info) : sampler;
  const std::uint32_t index = 2 * samplers_.take(context_.adapter.max_samplers, "samplers");
  write_samplers(index, sampler, twin);
  return index;
}

void Descriptors::remove_view(std::uint32_t index) {
  const std::lock_guard lock(mutex_);
  blank_view(index);
  views_.free.push_back(index);
}

void Descriptors::remove_sampler(std::uint32_t index) {
  const std::lock_guard lock(mutex_);
  write_samplers(index, blank_sampler_, blank_sampler_);
  samplers_.free.push_back(index / 2);
}

void Descriptors::bind(VkCommandBuffer commands, Layout::Kind kind) {
  constexpr std::array kPoints = {VK_PIPELINE_BIND_POINT_COMPUTE, VK_PIPELINE_BIND_POINT_GRAPHICS,
                                  VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR};
  const std::lock_guard lock(mutex_);
  prepare();
  context_.vk.vkCmdBindDescriptorSets(commands, kPoints[kind], layout_.get(kind), 0, 1, &set_, 0,
                                      nullptr);
}

}  // namespace plait::vulkan
