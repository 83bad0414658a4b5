#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "backends/vulkan/pipeline.hpp"
#include "backends/vulkan/shader.hpp"

namespace plait::vulkan {

class Kernel final : public hal::Kernel {
 public:
  /// Throws as hal::Device::create_kernel does.
  Kernel(const Context& context, const Layout& layout,
         const std::shared_ptr<const hal::Artifact>& source);

  /// The pipeline that suits the buffers of this argument block. Throws as BufferAlignments::fit
  /// does.
  VkPipeline pipeline(const std::byte* arguments) const {
    return alignments_.doubts.empty() ? aligned_->get() : choose(arguments);
  }
  bool uses_descriptors() const { return uses_descriptors_; }

 private:
  VkPipeline choose(const std::byte* arguments) const;

  const Context& context_;
  const Layout& layout_;
  BufferAlignments alignments_;
  bool uses_descriptors_ = false;
  std::optional<Pipeline> aligned_;  ///< For buffers at their preferred alignment.
  std::vector<std::uint32_t> unaligned_code_;
  mutable std::mutex mutex_;
  mutable std::optional<Pipeline> unaligned_;  ///< Compiled when it is first needed.
};

}  // namespace plait::vulkan
