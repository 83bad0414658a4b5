// Times commands by the GPU's global timer, and leaves the edges between them as they are.
//
// Events would turn programmatic edges into ordinary ones. So a kernel has a second parameter, the
// address of a timestamp, where its first thread stores the time once its wait is over. In a chain,
// the next kernel's start serves as this kernel's end. Other commands get their stamps from
// launches of the transfer kernel that move nothing.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <plait/hal/timers.hpp>

#include "backends/cuda_like/fold.hpp"
#include "backends/cuda_like/function.hpp"
#include "backends/cuda_like/merging.hpp"

namespace plait::cuda_like {

/// Two words for each node: word 2i holds the start of node i, and word 2i + 1 may hold its end.
using Stamps = std::shared_ptr<std::uint64_t[]>;

inline constexpr std::size_t kStampBytesOfNode = 2 * sizeof(std::uint64_t);

inline Address address_in(const Stamps& stamps, std::size_t word) {
  return reinterpret_cast<Address>(stamps.get() + word);
}

/// Hands out Stamps. It never frees memory, since that would wait for the whole device.
/// Thread-safe.
class StampPool : public std::enable_shared_from_this<StampPool> {
 public:
  StampPool(std::shared_ptr<Context> context, hal::Heap heap)
      : context_(std::move(context)), heap_(heap) {}

  /// The context must be current. Throws out_of_memory.
  Stamps take(std::size_t nodes);

 private:
  std::shared_ptr<Context> context_;
  hal::Heap heap_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<hal::Memory>> chunks_;
  // Unused blocks, indexed by the logarithm of their size.
  std::array<std::vector<std::uint64_t*>, 64> free_;
};

/// The stamps of one batch, in the host's memory.
class BatchStamps {
 public:
  BatchStamps(StampPool& pool, Batch batch);

  Address start_of(std::size_t node) const { return address_in(stamps_, 2 * node); }
  Address end_of(std::size_t node) const { return address_in(stamps_, 2 * node + 1); }
  /// Copies the stamps of a graph that has just been launched. `ends` gives, for each node, the
  /// word that holds its end.
  void collect(const Stamps& from, std::span<const std::uint32_t> ends, NodeRange range,
               const Function& transfer, NativeStream stream);
  /// Call it only once the batch is done.
  std::vector<hal::Timing> read(std::uint64_t ticks_per_millisecond) const;

 private:
  Batch batch_;
  Stamps stamps_;
  std::vector<std::uint32_t> ends_;
  // Keeps the graphs' stamps alive, as a graph may be evicted while it runs.
  std::vector<Stamps> held_;
};

}  // namespace plait::cuda_like
