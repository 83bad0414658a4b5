// A command buffer with its argument table. It serves one batch at a time, and after that any other
// with the same outline.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "backends/vulkan/markers.hpp"
#include "backends/vulkan/outline.hpp"
#include "backends/vulkan/shared_state.hpp"
#include "backends/vulkan/table.hpp"

namespace plait::vulkan {

class CommandBuffer {
 public:
  CommandBuffer(SharedState& shared, std::uint32_t family);

  /// Replaces the recorded commands. It may reorder the outline's launches within their levels.
  void record(const hal::Batch& batch, BatchOutline& outline);
  /// Fills the table from a batch that has the recorded outline.
  void set_arguments(const hal::Batch& batch);

  VkCommandBuffer commands() const { return commands_; }
  std::uint32_t family() const { return family_; }
  const hal::Digest& key() const { return key_; }
  /// Batch::replay of the batch whose arguments are in the table.
  std::uint64_t replay() const { return replay_; }
  std::size_t steps() const { return steps_; }  ///< The outline's size.
  std::size_t table_bytes() const { return table_.capacity(); }
  const Markers* markers() const { return markers_.get(); }  ///< Null if it has none.

 private:
  class Writer;
  struct Slot {
    std::uint64_t offset;
    std::uint32_t command;
    RunPart part;
    const Encoder* encoder = nullptr;  ///< Null unless the slot belongs to a Step.
  };

  /// Where the table has the address of an indirect dispatch's counts, for the clamp kernel.
  struct CountsSlot {
    std::uint64_t offset;
    std::uint32_t command;
  };

  SharedState& shared_;
  const std::uint32_t family_;
  Owned<VkCommandPool, &VolkDeviceTable::vkDestroyCommandPool> pool_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  ArgumentTable table_;
  std::unique_ptr<Markers> markers_;
  std::vector<Slot> slots_;
  std::vector<CountsSlot> counts_slots_;
  hal::Digest key_;
  std::uint64_t replay_ = 0;
  std::size_t steps_ = 0;
};

}  // namespace plait::vulkan
