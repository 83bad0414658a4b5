#include "core/buffer/staging.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/host_transfer.hpp"
#include "base/math.hpp"
#include "core/common/layout.hpp"
#include "core/state/device_state.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kStagingChunkBytes = std::size_t{2} << 20;
constexpr std::size_t kMostThreads = 12;

// Shares [0, count) out among enough threads for that many bytes. `take` gives the next index.
template <class Body>
void share_out(std::size_t bytes, std::size_t count, const Body& body) {
  std::atomic<std::size_t> next = 0;
  const std::size_t threads =
      std::min({bytes / (2 * kStagingChunkBytes), processor_count(), kMostThreads});
  run_together(threads, [&] {
    const NoWaitScope scope("a transfer");
    body([&](std::size_t& index) { return (index = next++) < count; });
  });
}

void copy_on_host(std::uint64_t from_address, const Layout& from, std::uint64_t to_address,
                  const Layout& to) {
  const hal::Transfer transfer = make_transfer(from_address, from, to_address, to);
  const HostTransfer copy(transfer);
  constexpr std::size_t kStride = 32;
  if (copy.pieces() <= kStride) return copy.run(0, copy.pieces());
  share_out(bytes_in(to), divide_up(copy.pieces(), kStride), [&](const auto& take) {
    for (std::size_t at = 0; take(at);)
      copy.run(at * kStride, std::min<std::uint64_t>((at + 1) * kStride, copy.pieces()));
  });
}

// One piece of staging memory, and the copy that is using it.
class StagingBuffer {
 public:
  StagingBuffer(DeviceState& device, std::size_t capacity) : device_(device), capacity_(capacity) {}
  StagingBuffer(const StagingBuffer&) = delete;
  StagingBuffer& operator=(const StagingBuffer&) = delete;
  ~StagingBuffer() {
    try {
      finish_copy();
    } catch (...) {  // NOLINT(bugprone-empty-catch): another error is on its way.
    }
  }

  std::byte* bytes() {
    if (memory_.get() == nullptr) memory_ = allocate_staging(device_, capacity_);
    return memory_.get()->host;
  }

  void start_copy(const BufferView& view, bool to_device) {
    bytes();
    const Layout layout = packed(view.layout);
    const BufferView staged = {*memory_.get(), layout};
    list_ = RecordingPool::take(device_);
    list_->append(to_device ? draft_copy(*list_, staged, view) : draft_copy(*list_, view, staged));
    // All lists of a single copy have the same graph, so it is built once.
    static const auto* const graph = new hal::Graph(schedule::build_graph(list_->listing()));
    batch_ = list_->batch(*graph);
    noting_errors([&] { fence_ = device_.backend->submit(batch_, {}); });
  }

  void finish_copy() {
    if (const auto fence = std::move(fence_)) noting_errors([&] { fence->wait(); });
  }

 private:
  template <class Call>
  void noting_errors(const Call& call) {
    device_.check();
    device_.noting(call);
  }

  DeviceState& device_;
  std::size_t capacity_;
  AllocationHandle memory_;
  std::shared_ptr<Recording> list_;
  hal::Batch batch_;
  std::unique_ptr<hal::Fence> fence_;
};

// A dense view, cut into pieces of kStagingChunkBytes.
struct Chunks {
  const BufferView& view;
  std::size_t bytes = bytes_in(view.layout);

  std::size_t count() const { return divide_up(bytes, kStagingChunkBytes); }
  std::size_t size(std::size_t index) const {
    return std::min(kStagingChunkBytes, bytes - index * kStagingChunkBytes);
  }
  std::array<StagingBuffer, 2> pair() const {
    DeviceState& device = *view.allocation.device;
    return {StagingBuffer(device, size(0)), StagingBuffer(device, size(0))};
  }
  void start_copy(StagingBuffer& staging, std::size_t index, bool to_device) const {
    const Layout layout =
        byte_layout(size(index), view.layout.first_byte + index * kStagingChunkBytes);
    staging.start_copy({view.allocation, layout}, to_device);
  }
};

}  // namespace

void move_out(const BufferView& from, std::span<std::byte> to) {
  if (to.empty()) return;
  if (from.allocation.host != nullptr) {
    return copy_on_host(address_of(from.allocation.host), from.layout, address_of(to.data()),
                        packed(from.layout));
  }
  if (!from.layout.dense) {
    StagingBuffer staging(*from.allocation.device, to.size());
    staging.start_copy(from, false);
    staging.finish_copy();
    std::memcpy(to.data(), staging.bytes(), to.size());
    return;
  }
  const Chunks chunks = {from};
  share_out(to.size(), chunks.count(), [&](const auto& take) {
    auto pair = chunks.pair();
    std::array<std::size_t, 2> index = {};
    bool more = take(index[0]);
    if (more) chunks.start_copy(pair[0], index[0], false);
    for (std::size_t own = 0; more; own ^= 1) {
      more = take(index[own ^ 1]);
      if (more) chunks.start_copy(pair[own ^ 1], index[own ^ 1], false);
      pair[own].finish_copy();
      std::memcpy(&to[index[own] * kStagingChunkBytes], pair[own].bytes(), chunks.size(index[own]));
    }
  });
}

void move_in(std::span<const std::byte> from, const BufferView& to) {
  if (from.empty()) return;
  if (to.allocation.host != nullptr) {
    return copy_on_host(address_of(from.data()), packed(to.layout), address_of(to.allocation.host),
                        to.layout);
  }
  if (!to.layout.dense) {
    StagingBuffer staging(*to.allocation.device, from.size());
    std::memcpy(staging.bytes(), from.data(), from.size());
    staging.start_copy(to, true);
    return staging.finish_copy();
  }
  const auto copy = [&](std::size_t offset, std::span<std::byte> chunk) {
    std::memcpy(chunk.data(), &from[offset], chunk.size());
  };
  move_in(copy, to);
}

void move_in(const ChunkSource& from, const BufferView& to) {
  const Chunks chunks = {to};
  share_out(chunks.bytes, chunks.count(), [&](const auto& take) {
    auto pair = chunks.pair();
    for (std::size_t index = 0, own = 0; take(index); own ^= 1) {
      const std::size_t offset = index * kStagingChunkBytes;
      if (to.allocation.host != nullptr) {
        from(offset, {to.allocation.host + to.layout.first_byte + offset, chunks.size(index)});
        continue;
      }
      pair[own].finish_copy();
      from(offset, {pair[own].bytes(), chunks.size(index)});
      chunks.start_copy(pair[own], index, true);
    }
    for (StagingBuffer& staging : pair) staging.finish_copy();
  });
}

}  // namespace plait::detail
