// A generated or foreign kernel, checked against the device and loaded.
//
// A generated one binds each buffer as words, and takes the argument block as its uniform. There
// the low half of a buffer's address is its byte offset within its binding.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "backends/webgpu/foreign.hpp"
#include "backends/webgpu/pipeline.hpp"

namespace plait::webgpu {

class Kernel : public hal::Kernel {
 public:
  /// Throws as hal::Device::create_kernel does.
  Kernel(const Context& context, std::shared_ptr<const hal::Artifact> source);

  const Pipeline& pipeline() const { return *pipeline_; }
  /// Where each buffer is in the argument block.
  const std::vector<std::uint32_t>& buffer_offsets() const { return buffer_offsets_; }
  const Convention& convention() const { return convention_; }  ///< Of a foreign kernel.

 private:
  std::vector<std::uint32_t> buffer_offsets_;
  Convention convention_;
  std::optional<Pipeline> pipeline_;
};

}  // namespace plait::webgpu
