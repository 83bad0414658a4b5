#include "backends/vulkan/built_ins.hpp"

namespace plait::vulkan {

VkPipeline BuiltIns::pipeline(BuiltIn which) {
  const std::lock_guard lock(mutex_);
  std::optional<Kernel>& kernel = kernels_[static_cast<std::size_t>(which)];
  if (!kernel) {
    kernel.emplace(context_, layout_,
                   std::make_shared<hal::Artifact>(built_in_artifact(which, {hal::Format::spirv})));
  }
  return kernel->pipeline(nullptr);
}

}  // namespace plait::vulkan
