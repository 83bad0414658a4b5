// All that a batch's command buffer would contain, as plain data. Batches with equal outlines share
// command buffers: whatever else differs between them is in the argument table.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <plait/hal/batch.hpp>

#include "backends/vulkan/built_ins.hpp"
#include "backends/vulkan/encoder.hpp"
#include "backends/vulkan/transfer.hpp"

namespace plait::vulkan {

/// One run of a kernel, on one argument block.
struct Launch {
  VkPipeline pipeline;
  std::array<std::uint32_t, 3> groups;
  std::uint32_t block_bytes;
  std::uint32_t level, command;
  RunPart part;
  /// Not zero if the device is to read the group counts. A small indirect grid is launched whole
  /// instead, which saves a barrier; its spare groups return at once.
  std::uint32_t indirect;
};

/// A vkCmdCopyBuffer, or without a source a vkCmdFillBuffer.
struct NativeTransfer {
  struct Place {
    VkBuffer buffer;
    std::uint64_t memory_id, offset;
  };
  Place from, to;
  std::uint64_t bytes;
  std::uint32_t level, word;
  std::uint64_t command;
};

/// A command that an Encoder records.
struct Step {
  const Encoder* encoder;
  std::uint64_t table_bytes;
  std::uint32_t level, command;
};

struct BatchOutline {
  BatchOutline(const hal::Batch& batch, BuiltIns& built_ins);

  /// Roughly how many Vulkan commands it takes.
  std::size_t size() const { return launches.size() + transfers.size() + needs.size; }

  std::vector<Launch> launches;  ///< All three are ordered by level.
  std::vector<NativeTransfer> transfers;
  std::vector<Step> steps;
  CommandNeeds needs = {.size = 0};  ///< What all the steps need together.
  bool kernels_use_descriptors = false;
  std::uint32_t levels = 0;
  hal::Digest key;
};

/// The kind of queue for the batch: `graphics` if it needs that, `upload` or `download` if it only
/// moves much data from or to the host, and otherwise `compute`.
QueueRole role_for(const hal::Batch& batch);

}  // namespace plait::vulkan
