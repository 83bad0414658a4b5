#include "backends/vulkan/command_buffer_cache.hpp"

namespace plait::vulkan {
namespace {

// Once a bucket has this many command buffers, a new outline overwrites the oldest. A bucket may
// hold more after a burst of finished batches, since command pools are slow to make again.
constexpr std::size_t kOverwriteFrom = 32;

}  // namespace

std::unique_ptr<CommandBuffer> CommandBufferCache::Bucket::remove(std::size_t index) {
  auto command_buffer = std::move(command_buffers[index]);
  command_buffers.erase(command_buffers.begin() + static_cast<std::ptrdiff_t>(index));
  steps -= command_buffer->steps();
  table_bytes -= command_buffer->table_bytes();
  return command_buffer;
}

template <class Predicate>
std::unique_ptr<CommandBuffer> CommandBufferCache::Bucket::remove_latest(std::uint32_t family,
                                                                         const Predicate& fits) {
  for (std::size_t index = command_buffers.size(); index-- > 0;) {
    if (command_buffers[index]->family() == family && fits(*command_buffers[index]))
      return remove(index);
  }
  return nullptr;
}

CommandBufferCache::CommandBufferCache(SharedState& shared) : shared_(shared) {
  for (Bucket& bucket : buckets_) bucket.command_buffers.reserve(kMaxCommandBuffers + 1);
}

std::unique_ptr<CommandBuffer> CommandBufferCache::take(const hal::Batch& batch,
                                                        std::uint32_t family) {
  if (batch.replay != 0) {
    if (auto command_buffer = take_replay(batch.replay, family)) return command_buffer;
  }
  BatchOutline outline(batch, shared_.built_ins);
  auto command_buffer = take_for(outline, family);
  if (!command_buffer) command_buffer = std::make_unique<CommandBuffer>(shared_, family);
  if (command_buffer->key() != outline.key) command_buffer->record(batch, outline);
  command_buffer->set_arguments(batch);
  return command_buffer;
}

std::unique_ptr<CommandBuffer> CommandBufferCache::take_replay(std::uint64_t replay,
                                                               std::uint32_t family) {
  const std::lock_guard lock(mutex_);
  for (Bucket& bucket : buckets_) {
    auto found =
        bucket.remove_latest(family, [&](const CommandBuffer& r) { return r.replay() == replay; });
    if (!found) continue;
    ++stats_.replayed;
    return found;
  }
  return nullptr;
}

std::unique_ptr<CommandBuffer> CommandBufferCache::take_for(const BatchOutline& outline,
                                                            std::uint32_t family) {
  const std::lock_guard lock(mutex_);
  Bucket& bucket = bucket_for(outline.size());
  auto found =
      bucket.remove_latest(family, [&](const CommandBuffer& r) { return r.key() == outline.key; });
  ++(found ? stats_.patched : stats_.recorded);
  if (found) return found;
  // Long lists fill a bucket sooner, and the oldest would be dropped to make room anyway.
  const bool full = bucket.steps + outline.size() > kMaxSteps;
  for (std::size_t index = 0; index + (full ? 1 : kOverwriteFrom) <= bucket.command_buffers.size();
       ++index) {
    if (bucket.command_buffers[index]->family() == family) return bucket.remove(index);
  }
  return nullptr;
}

void CommandBufferCache::put_back(std::unique_ptr<CommandBuffer> command_buffer) {
  std::vector<std::unique_ptr<CommandBuffer>> dropped;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  Bucket& bucket = bucket_for(command_buffer->steps());
  bucket.steps += command_buffer->steps();
  bucket.table_bytes += command_buffer->table_bytes();
  bucket.command_buffers.push_back(std::move(command_buffer));
  while (bucket.command_buffers.size() > kMaxCommandBuffers ||
         (bucket.command_buffers.size() > 1 &&
          (bucket.steps > kMaxSteps || bucket.table_bytes > kMaxTableBytes))) {
    dropped.push_back(bucket.remove(0));
  }
}

CommandBufferCache::Stats CommandBufferCache::stats() {
  const std::lock_guard lock(mutex_);
  stats_.idle = buckets_[0].command_buffers.size() + buckets_[1].command_buffers.size();
  return stats_;
}

}  // namespace plait::vulkan
