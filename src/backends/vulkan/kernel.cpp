#include "backends/vulkan/kernel.hpp"

namespace plait::vulkan {

Kernel::Kernel(const Context& context, const Layout& layout,
               const std::shared_ptr<const hal::Artifact>& source)
    : hal::Kernel(source), context_(context), layout_(layout) {
  const Shader shader(context.adapter, source);
  alignments_ = shader.alignments();
  uses_descriptors_ = shader.uses_descriptors();
  aligned_.emplace(context_, layout_, shader.lower(true), artifact());
  if (!alignments_.doubts.empty()) unaligned_code_ = shader.lower(false);
}

VkPipeline Kernel::choose(const std::byte* arguments) const {
  if (alignments_.fit(artifact(), arguments)) return aligned_->get();
  const std::lock_guard lock(mutex_);
  if (!unaligned_) unaligned_.emplace(context_, layout_, unaligned_code_, artifact());
  return unaligned_->get();
}

}  // namespace plait::vulkan
