#include "backends/cuda_like/stamps.hpp"

#include <algorithm>
#include <bit>

#include "backends/cuda_like/launch.hpp"
#include "backends/cuda_like/memory.hpp"
#include "base/error.hpp"
#include "base/math.hpp"
#include "base/profiling.hpp"

namespace plait::cuda_like {
namespace {

constexpr std::size_t kLeastBytes = 256, kChunkBytes = 64 << 10;

}  // namespace

Stamps StampPool::take(std::size_t nodes) {
  const std::size_t bytes = std::bit_ceil(std::max(nodes * kStampBytesOfNode, kLeastBytes));
  std::vector<std::uint64_t*>& spare = free_[std::countr_zero(bytes)];
  std::unique_lock lock(mutex_);
  if (spare.empty()) {
    auto memory = allocate(context_, heap_, std::max(bytes, kChunkBytes));
    if (!memory) {
      fail(Errc::out_of_memory, "{} has no memory left for timers or reports",
           context_->platform.name);
    }
    const hal::Memory& chunk = *chunks_.emplace_back(std::move(memory));
    for (std::size_t offset = 0; offset < chunk.bytes; offset += bytes) {
      spare.push_back(pointer_at<std::uint64_t>(chunk.address + offset));
    }
  }
  std::uint64_t* words = spare.back();
  spare.pop_back();
  lock.unlock();
  return Stamps(words, [pool = shared_from_this(), &spare](std::uint64_t* own) {
    const std::lock_guard again(pool->mutex_);
    spare.push_back(own);
  });
}

BatchStamps::BatchStamps(StampPool& pool, Batch batch)
    : batch_(std::move(batch)),
      stamps_(pool.take(batch_.graph->nodes.size())),
      ends_(batch_.graph->nodes.size()) {
  for (std::uint32_t node = 0; node < ends_.size(); ++node) ends_[node] = 2 * node + 1;
}

void BatchStamps::collect(const Stamps& from, std::span<const std::uint32_t> ends, NodeRange range,
                          const Function& transfer, NativeStream stream) {
  held_.push_back(from);
  for (std::size_t at = 0; at < ends.size(); ++at) {
    ends_[range.first + at] = 2 * range.first + ends[at];
  }
  hal::Transfer copy = {};
  copy.from = address_in(from, 0);
  copy.to = start_of(range.first);
  copy.run = range.size() * kStampBytesOfNode;
  Launch(transfer, {hal::Op::copy}, reinterpret_cast<const std::byte*>(&copy))
      .enqueue(stream, false);
}

std::vector<hal::Timing> BatchStamps::read(std::uint64_t ticks_per_millisecond) const {
  const auto time_at = [&](std::size_t word) {
    constexpr std::uint64_t kNanoseconds = 1'000'000;
    const std::uint64_t ticks = stamps_.get()[word];
    return static_cast<std::int64_t>(ticks / ticks_per_millisecond * kNanoseconds +
                                     ticks % ticks_per_millisecond * kNanoseconds /
                                         ticks_per_millisecond);
  };
  std::vector<hal::Timing> timings;
  timings.reserve(ends_.size());
  for (std::size_t node = 0; node < ends_.size(); ++node) {
    const std::uint32_t command = batch_.graph->nodes[node].command;
    if (command == hal::Graph::kJoin) continue;
    share_time(batch_.layers_of(command), time_at(2 * node), time_at(ends_[node]), timings);
  }
  return timings;
}

}  // namespace plait::cuda_like
