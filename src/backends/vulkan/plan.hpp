// All that a batch's command buffer would contain, as plain data. Batches with equal plans share
// command buffers: whatever else differs between them is in the argument table.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <plait/hal/batch.hpp>

#include "backends/vulkan/built_ins.hpp"
#include "backends/vulkan/transfer.hpp"

namespace plait::vulkan {

/// One run of a kernel, on one argument block.
struct Launch {
  VkPipeline pipeline;
  std::array<std::uint32_t, 3> groups;
  std::uint32_t block_bytes;
  std::uint32_t level, command;
  Part part;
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
};

struct Plan {
  Plan(const hal::Batch& batch, BuiltIns& built_ins);

  std::vector<Launch> launches;  ///< Both are ordered by level.
  std::vector<NativeTransfer> transfers;
  std::uint32_t levels = 0;
  hal::Digest key;
};

/// Whether the batch only moves much data to or from the host, as a copy engine can.
Work work_of(const hal::Batch& batch);

}  // namespace plait::vulkan
