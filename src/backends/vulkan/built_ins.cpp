#include "backends/vulkan/built_ins.hpp"

#include "embedded/vulkan_clamp.hpp"
#include "embedded/vulkan_transfer.hpp"

namespace plait::vulkan {

VkPipeline BuiltIns::pipeline(Which which) {
  const std::lock_guard lock(mutex_);
  std::optional<Kernel>& kernel = kernels_[which];
  if (!kernel) {
    const auto code = std::as_bytes(
        std::span(which == transfer ? embedded::vulkan_transfer() : embedded::vulkan_clamp()));
    const hal::Artifact artifact = {
        .target = {hal::Format::spirv},
        .name = which == transfer ? "built-in transfer" : "built-in clamp",
        .entry = "main",
        .signature = {.group_size = {which == transfer ? kTransferThreads : 1, 1, 1},
                      .whole_groups = true},
        .code = {code.begin(), code.end()}};
    kernel.emplace(context_, layout_, std::make_shared<hal::Artifact>(artifact));
  }
  return kernel->pipeline(nullptr);
}

}  // namespace plait::vulkan
