// How the commands of the optional families get into command buffers. Like a dispatch, each is
// split into what is recorded, which the outline's key stands for, and what goes into the argument
// table.
#pragma once

#include <cstddef>
#include <cstdint>

#include <plait/hal/batch.hpp>

#include "backends/vulkan/context.hpp"

namespace plait::vulkan {

struct SharedState;

struct Needs {
  VkPipelineStageFlags stages = 0;  ///< With the accesses, what barriers around it must cover.
  VkAccessFlags reads = 0, writes = 0;
  std::uint64_t table_bytes = 0;
  std::size_t size = 1;  ///< Roughly how many Vulkan commands it takes.
};

/// Where a command is recorded. Nothing can be assumed to be bound there.
struct Canvas {
  SharedState& shared;
  const VolkDeviceTable& vk;
  VkCommandBuffer commands;
  std::uint64_t table = 0;  ///< The address of its bytes in the table, a multiple of 16.
};

/// Has no state.
class Encoder {
 public:
  /// Runs for every batch. Chains onto `key` all that record() depends on, objects by an id that is
  /// never used again.
  virtual Needs outline(const hal::Batch& batch, const hal::Command& command,
                        hal::Digest& key) const = 0;
  /// Runs only for a key that has no idle command buffer.
  virtual void record(const Canvas& canvas, const hal::Batch& batch,
                      const hal::Command& command) const = 0;
  /// Runs for every batch, if the command has bytes in the table. `host` may be uncached.
  virtual void write(const hal::Batch& /*batch*/, const hal::Command& /*command*/,
                     std::byte* /*host*/, std::uint64_t /*address*/) const {}
  virtual bool needs_graphics_queue() const { return false; }

 protected:
  ~Encoder() = default;
};

/// Null for dispatches, and for copies and fills of buffers.
const Encoder* encoder_for(hal::Op op);

}  // namespace plait::vulkan
