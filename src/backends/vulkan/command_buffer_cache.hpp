// The command buffers that no batch is using, kept for outlines that come back.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/vulkan/command_buffer.hpp"

namespace plait::vulkan {

class CommandBufferCache {
 public:
  static constexpr std::size_t kMaxCommandBuffers = 96;  ///< In each of the two buckets.
  /// These also limit each bucket, but the latest command buffer stays however large it is.
  static constexpr std::size_t kMaxSteps = 1 << 18, kMaxTableBytes = 64 << 20;

  struct Stats {
    std::size_t recorded = 0;  ///< Batches that needed a command buffer recorded.
    std::size_t patched = 0;   ///< Those that needed only their arguments written.
    std::size_t replayed = 0;  ///< Those that needed nothing.
    std::size_t idle = 0;      ///< Command buffers in the cache now.
  };

  explicit CommandBufferCache(SharedState& shared);

  /// A command buffer that is ready to run the batch on a queue of this family.
  std::unique_ptr<CommandBuffer> take(const hal::Batch& batch, std::uint32_t family);
  /// Call it once the device has finished with the command buffer.
  void put_back(std::unique_ptr<CommandBuffer> command_buffer);
  Stats stats();

 private:
  /// Idle command buffers, the least recently used first.
  struct Bucket {
    std::vector<std::unique_ptr<CommandBuffer>> command_buffers;
    std::size_t steps = 0, table_bytes = 0;

    std::unique_ptr<CommandBuffer> remove(std::size_t index);
    template <class Predicate>
    std::unique_ptr<CommandBuffer> remove_latest(std::uint32_t family, const Predicate& fits);
  };

  /// Short lists have a bucket of their own. Otherwise the one-off copies behind every read and
  /// write would push out command buffers that were costly to record.
  Bucket& bucket_for(std::size_t steps) { return buckets_[steps <= 4 ? 0 : 1]; }
  std::unique_ptr<CommandBuffer> take_replay(std::uint64_t replay, std::uint32_t family);
  std::unique_ptr<CommandBuffer> take_for(const BatchOutline& outline, std::uint32_t family);

  SharedState& shared_;
  std::mutex mutex_;
  std::array<Bucket, 2> buckets_;
  Stats stats_;
};

}  // namespace plait::vulkan
