// Vulkan as one would write it by hand for speed: a device of its own, push descriptors, push
// constants, and one command buffer that is recorded afresh for each list.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace plait::bench {

class VulkanBaseline {
 public:
  /// Opens the physical device of this name, with one zeroed buffer of `floats` on it. Vulkan's
  /// loader must be in the process or on the search path. Throws std::runtime_error.
  VulkanBaseline(const std::string& adapter, std::size_t floats);
  ~VulkanBaseline();

  /// Records, submits and waits. Dispatch i adds 1 to the `lane_floats` of lane i % lanes.
  void bump(std::size_t dispatches, std::size_t lanes, std::size_t lane_floats,
            std::size_t dispatches_per_barrier);
  /// Both move the whole buffer, through a mapped staging buffer of its size.
  void write(std::span<const float> from);
  void read(std::span<float> to);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::bench
