// The timestamps and debug labels around a command buffer's commands. They add no barrier.
//
// A level begins where the one before it ended, so a chain takes one timestamp for each command.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include <plait/hal/timers.hpp>

#include "backends/vulkan/shared_state.hpp"

namespace plait::vulkan {

class Markers {
 public:
  Markers(const SharedState& shared, std::uint32_t family);

  /// Starts on a new command buffer. The batch must last until recording is complete.
  void begin(VkCommandBuffer commands, const hal::Batch& batch);
  void begin_level() { level_start_ = count_ - 1; }
  /// open() and close() go around the Vulkan commands that run these commands of the batch.
  void open(std::span<const std::uint32_t> commands);
  void close();

  void rewind() const;  ///< Call it before each submission.
  /// Call it once the submission is done. Empty if the queue has no clock.
  std::vector<hal::Timing> read() const;

 private:
  struct Unit {
    std::uint32_t level_start, start, end;  // Indices of queries.
    std::uint32_t first_command, command_count;
  };

  std::uint32_t stamp(VkPipelineStageFlagBits stage);

  const Context& context_;
  std::uint32_t clock_bits_ = 0;  // Zero if it does not time.
  bool labels_ = false;
  VkCommandBuffer buffer_ = VK_NULL_HANDLE;
  const hal::Batch* batch_ = nullptr;
  std::deque<Owned<VkQueryPool, &VolkDeviceTable::vkDestroyQueryPool>> pools_;
  std::uint32_t count_ = 0, level_start_ = 0;
  std::vector<Unit> units_;
  std::vector<std::uint32_t> commands_;
};

}  // namespace plait::vulkan
