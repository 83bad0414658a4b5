#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include <plait/hal/raster.hpp>

#include "backends/vulkan/shader.hpp"
#include "backends/vulkan/shared_state.hpp"

namespace plait::vulkan {

class RenderPipeline final : public hal::Kernel {
 public:
  /// Compiles the form for aligned buffers and single draws. Throws as Device::create_kernel does.
  RenderPipeline(const SharedState& shared, const hal::RenderPipelineInfo& info);

  /// The other forms are compiled when they are first needed.
  VkPipeline get(bool aligned, bool merged) const;
  const BufferAlignments& alignments() const { return shaders_[0].alignments(); }
  /// Whether several draws of one instance each can become the instances of one.
  bool merges() const { return layer_location_.has_value(); }
  bool uses_descriptors() const { return uses_descriptors_; }
  std::uint32_t vertex_buffers() const {
    return static_cast<std::uint32_t>(info_.vertex_buffers.size());
  }

 private:
  void compile(bool aligned, bool merged, VkPipeline* pipeline) const;

  const SharedState& shared_;
  const hal::RenderPipelineInfo info_;
  std::vector<Shader> shaders_;  ///< The vertex shader, then any fragment shader.
  std::optional<std::uint32_t> layer_location_;
  bool uses_descriptors_ = false;
  mutable std::mutex mutex_;
  mutable std::array<std::optional<OwnedPipeline>, 4> forms_;
};

}  // namespace plait::vulkan
