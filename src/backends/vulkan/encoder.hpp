// How raster and ray-tracing commands get into command buffers. Like a dispatch, each has two
// parts: what is recorded, which the outline's key covers, and what goes into the argument table.
#pragma once

#include <cstddef>
#include <cstdint>

#include <plait/hal/batch.hpp>

#include "backends/vulkan/context.hpp"

namespace plait::vulkan {

struct SharedState;

struct CommandNeeds {
  /// The stages and accesses that barriers around the command must cover.
  VkPipelineStageFlags stages = 0;
  VkAccessFlags reads = 0, writes = 0;
  std::uint64_t table_bytes = 0;
  std::size_t size = 1;  ///< Roughly how many Vulkan commands it takes.
};

/// Where a command is recorded. An encoder must not assume that anything is bound.
struct Recorder {
  SharedState& shared;
  const VolkDeviceTable& vk;
  VkCommandBuffer commands;
  std::uint64_t table = 0;  ///< The address of the command's bytes in the table, a multiple of 16.
};

/// Records one kind of command. It has no state.
class Encoder {
 public:
  /// Runs for every batch. It mixes into `key` everything that record() depends on. Objects go in
  /// by their id, which is never used again.
  virtual CommandNeeds outline(const hal::Batch& batch, const hal::Command& command,
                               hal::Digest& key) const = 0;
  /// Runs only for a key that has no idle command buffer.
  virtual void record(const Recorder& recorder, const hal::Batch& batch,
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
