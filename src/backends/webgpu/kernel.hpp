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

  /// The size of merged()'s uniform, which every device can bind.
  static constexpr std::uint32_t kMergedBytes = 16384;
  /// A generated kernel again, but its uniform holds argument blocks one after another, and each
  /// group reads the one that its z index counts to. It is compiled on first use. Not thread-safe.
  const Pipeline& merged(const Context& context) const;
  /// Notes that merged() would save this many dispatches, and says whether to use it. It is not
  /// worth a compilation until a few have added up. Not thread-safe.
  bool worth_merging(std::size_t saved) const;

 private:
  std::vector<std::uint32_t> buffer_offsets_;
  Convention convention_;
  std::optional<Pipeline> pipeline_;
  mutable std::optional<Pipeline> merged_;
  mutable std::size_t mergeable_ = 0;
};

}  // namespace plait::webgpu
