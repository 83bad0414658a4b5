// A command buffer with its argument table. It serves one batch at a time, and after that any other
// with the same plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "backends/vulkan/markers.hpp"
#include "backends/vulkan/plan.hpp"
#include "backends/vulkan/table.hpp"
#include "backends/vulkan/workshop.hpp"

namespace plait::vulkan {

class Recording {
 public:
  Recording(Workshop& workshop, std::uint32_t family);

  /// Replaces whatever it held. It may reorder the plan's launches within their levels.
  void record(const hal::Batch& batch, Plan& plan);
  /// Fills the table from a batch that has the recorded plan.
  void set_arguments(const hal::Batch& batch);

  VkCommandBuffer commands() const { return commands_; }
  std::uint32_t family() const { return family_; }
  const hal::Digest& key() const { return key_; }
  std::uint64_t replay() const { return replay_; }  ///< Of the batch whose arguments it has.
  std::size_t steps() const { return steps_; }      ///< The plan's size.
  std::size_t table_bytes() const { return table_.capacity(); }
  const Markers* markers() const { return markers_.get(); }  ///< Null if it has none.

 private:
  class Writer;
  struct Slot {
    std::uint64_t offset;
    std::uint32_t command;
    Part part;
    const Encoder* encoder = nullptr;  ///< Of a step.
  };

  Workshop& workshop_;
  const std::uint32_t family_;
  Owned<VkCommandPool, &VolkDeviceTable::vkDestroyCommandPool> pool_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  Table table_;
  std::unique_ptr<Markers> markers_;
  std::vector<Slot> slots_;
  hal::Digest key_;
  std::uint64_t replay_ = 0;
  std::size_t steps_ = 0;
};

}  // namespace plait::vulkan
