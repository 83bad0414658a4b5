// Pipelines, their layouts, and the driver's compiled form of each on disk.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include <plait/hal/batch.hpp>

#include "backends/vulkan/context.hpp"

namespace plait::vulkan {

/// The pipeline layouts. All pipelines of one kind share one, which has spirv::LaunchConstants and,
/// on a device that draws, the set of Descriptors.
class Layout {
 public:
  enum Kind { compute, graphics, rays };

  explicit Layout(const Context& context);
  VkPipelineLayout get(Kind kind) const { return layouts_[kind].get(); }
  VkDescriptorSetLayout set() const { return set_.get(); }
  /// The stages that see the push constants.
  static constexpr VkShaderStageFlags stages(Kind kind) {
    if (kind == compute) return VK_SHADER_STAGE_COMPUTE_BIT;
    if (kind == graphics) return VK_SHADER_STAGE_VERTEX_BIT | VK_SHADER_STAGE_FRAGMENT_BIT;
    return VK_SHADER_STAGE_RAYGEN_BIT_KHR | VK_SHADER_STAGE_MISS_BIT_KHR |
           VK_SHADER_STAGE_CLOSEST_HIT_BIT_KHR | VK_SHADER_STAGE_ANY_HIT_BIT_KHR |
           VK_SHADER_STAGE_INTERSECTION_BIT_KHR | VK_SHADER_STAGE_CALLABLE_BIT_KHR;
  }

 private:
  using Handle = Owned<VkPipelineLayout, &VolkDeviceTable::vkDestroyPipelineLayout>;

  Owned<VkDescriptorSetLayout, &VolkDeviceTable::vkDestroyDescriptorSetLayout> set_;
  std::array<Handle, 3> layouts_;
};

/// A VkPipelineCache of one pipeline, with a file of its own: nothing has to be merged, and
/// processes cannot undo each other's work. Drivers trust these bytes, so a digest comes first.
class CacheFile {
 public:
  /// `pipeline` is a digest of the code, and of whatever else the pipeline is made of.
  CacheFile(const Context& context, hal::Digest pipeline);
  VkPipelineCache get() const { return cache_.get(); }
  void save() const;

 private:
  const Context& context_;
  Owned<VkPipelineCache, &VolkDeviceTable::vkDestroyPipelineCache> cache_;
  std::string path_;
  bool found_ = false, trims_ = false;
};

/// Throws compile_failed, with the kernel's `name`, if `result` is an error.
void check_compiled(const Context& context, VkResult result, const std::string& name);

class ShaderModule {
 public:
  /// `code` is lowered SPIR-V. Throws as check_compiled does.
  ShaderModule(const Context& context, std::span<const std::uint32_t> code,
               const std::string& name);
  VkPipelineShaderStageCreateInfo as_stage(VkShaderStageFlagBits stage) const;

 private:
  Owned<VkShaderModule, &VolkDeviceTable::vkDestroyShaderModule> handle_;
};

using OwnedPipeline = Owned<VkPipeline, &VolkDeviceTable::vkDestroyPipeline>;

/// The pipeline of a compute kernel.
class Pipeline {
 public:
  /// `code` is the artifact's, lowered. Throws compile_failed.
  Pipeline(const Context& context, const Layout& layout, std::span<const std::uint32_t> code,
           const hal::Artifact& artifact);
  VkPipeline get() const { return handle_.get(); }

 private:
  OwnedPipeline handle_;
};

}  // namespace plait::vulkan
