#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "backends/vulkan/pipeline.hpp"

namespace plait::vulkan {

class Kernel final : public hal::Kernel {
 public:
  /// Throws as hal::Device::create_kernel does.
  Kernel(const Context& context, const Layout& layout, std::shared_ptr<const hal::Artifact> source);

  /// The one to run this argument block with. Throws invalid_argument if a buffer that was declared
  /// as plain bytes is not aligned for what the code loads from it.
  VkPipeline pipeline(const std::byte* arguments) const {
    return alignments_.empty() ? aligned_->get() : choose(arguments);
  }

 private:
  /// Of a buffer whose address the core's check leaves in doubt.
  struct Alignment {
    std::size_t parameter;
    std::uint32_t required, preferred;
  };

  void build();
  VkPipeline choose(const std::byte* arguments) const;

  const Context& context_;
  const Layout& layout_;
  std::vector<Alignment> alignments_;
  std::optional<Pipeline> aligned_;  ///< For buffers at their preferred alignment.
  std::vector<std::uint32_t> unaligned_code_;
  mutable std::mutex mutex_;
  mutable std::optional<Pipeline> unaligned_;  ///< Compiled when it is first needed.
};

}  // namespace plait::vulkan
