// Compute pipelines, and the driver's compiled form of each on disk.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "backends/vulkan/context.hpp"

namespace plait::vulkan {

/// The one that every pipeline has: spirv::LaunchConstants, and no descriptors.
class Layout {
 public:
  explicit Layout(const Context& context);
  VkPipelineLayout get() const { return handle_.get(); }

 private:
  Owned<VkPipelineLayout, &VolkDeviceTable::vkDestroyPipelineLayout> handle_;
};

class Pipeline {
 public:
  /// `code` is lowered SPIR-V. Throws compile_failed, with the kernel's `name`.
  Pipeline(const Context& context, const Layout& layout, std::span<const std::uint32_t> code,
           const std::string& name);
  VkPipeline get() const { return handle_.get(); }

 private:
  Owned<VkPipeline, &VolkDeviceTable::vkDestroyPipeline> handle_;
};

}  // namespace plait::vulkan
