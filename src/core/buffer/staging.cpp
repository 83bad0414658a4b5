#include "core/buffer/staging.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "base/host_transfer.hpp"
#include "base/math.hpp"
#include "core/common/layout.hpp"
#include "core/state/device_state.hpp"
#include "os/page.hpp"
#include "os/thread_pool.hpp"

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

// A copy that the calling thread shares with those of the CPU's kernels, which are quick to start.
// They may be busy, so it relies on none of them. One that comes late finds no piece, and must not
// look at the copy.
class SharedCopy final : public ThreadPool::Job {
 public:
  SharedCopy(const HostTransfer& copy, std::size_t helpers)
      : copy_(copy),
        pieces_(copy.pieces()),
        stride_(divide_up(pieces_, 8 * helpers)),
        helpers_left_(helpers) {}

  static void share(const HostTransfer& copy, std::size_t helpers) {
    const auto job = std::make_shared<SharedCopy>(copy, helpers);
    job->self_ = job;
    ThreadPool& pool = process_wide<ThreadPool>();
    const std::size_t unfilled = helpers - pool.offer(*job, 0, helpers);
    if (unfilled != 0) pool.push(*job, std::vector<std::uint32_t>(unfilled));
    job->take_pieces();
    while (job->done_.load(std::memory_order_acquire) != job->pieces_) std::this_thread::yield();
  }

  void run(std::uint32_t /*item*/) noexcept override {
    take_pieces();
    if (helpers_left_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      const auto last = std::move(self_);
    }
  }

 private:
  void take_pieces() {
    for (std::uint64_t first = 0; (first = next_.fetch_add(stride_)) < pieces_;) {
      const std::uint64_t last = std::min(first + stride_, pieces_);
      copy_.run(first, last);
      done_.fetch_add(last - first, std::memory_order_release);
    }
  }

  const HostTransfer& copy_;
  const std::uint64_t pieces_, stride_;
  std::atomic<std::uint64_t> next_ = 0, done_ = 0;
  std::atomic<std::size_t> helpers_left_;
  std::shared_ptr<SharedCopy> self_;  // Keeps this object alive while the pool has items for it.
};

void copy_on_host(std::uint64_t from_address, const Layout& from, std::uint64_t to_address,
                  const Layout& to) {
  constexpr std::uint64_t kLeastShare = 2;  // In pieces.
  const hal::Transfer transfer = make_transfer(from_address, from, to_address, to);
  const HostTransfer copy(transfer);
  if constexpr (kInBrowser) return copy.run(0, copy.pieces());
  const std::size_t threads = std::min<std::size_t>(copy.pieces() / kLeastShare, processor_count());
  threads > 1 ? SharedCopy::share(copy, threads - 1) : copy.run(0, copy.pieces());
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
    require_means_to_wait("the transfer");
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

// A view, cut into chunks of at most kStagingChunkBytes that follow each other in row-major order.
// Each is a stretch of one axis, with the whole of all later axes.
class Chunks {
 public:
  explicit Chunks(const BufferView& view)
      : allocation_(view.allocation),
        layout_(view.layout.dense ? byte_layout(bytes_in(view.layout), view.layout.first_byte)
                                  : view.layout),
        axis_(layout_.shape.size() - 1),
        slice_bytes_(layout_.element_bytes) {
    while (axis_ > 0 && slice_bytes_ * extent() <= kStagingChunkBytes) {
      slice_bytes_ *= layout_.shape[axis_--];
    }
    slices_ = std::max<std::size_t>(kStagingChunkBytes / slice_bytes_, 1);
  }

  std::size_t bytes() const { return bytes_in(layout_); }
  std::size_t count() const {
    return bytes() == 0 ? 0 : bytes() / slice_bytes_ / extent() * in_row();
  }
  /// In the packed elements.
  std::size_t offset(std::size_t index) const {
    return (index / in_row() * extent() + first_slice(index)) * slice_bytes_;
  }
  std::size_t size(std::size_t index) const {
    return std::min(slices_, extent() - first_slice(index)) * slice_bytes_;
  }
  std::array<StagingBuffer, 2> pair() const {
    return {StagingBuffer(*allocation_.device, size(0)),
            StagingBuffer(*allocation_.device, size(0))};
  }

  void start_copy(StagingBuffer& staging, std::size_t index, bool to_device) const {
    Layout chunk = layout_;
    chunk.count = size(index) / layout_.element_bytes;
    chunk.shape[axis_] = static_cast<std::int64_t>(size(index) / slice_bytes_);
    std::size_t first = first_slice(index) * layout_.strides[axis_];
    for (std::size_t axis = axis_, rest = index / in_row(); axis-- > 0;
         rest /= layout_.shape[axis]) {
      first += rest % layout_.shape[axis] * layout_.strides[axis];
      chunk.shape[axis] = 1;
    }
    chunk.first_byte += static_cast<std::int64_t>(first * layout_.element_bytes);
    staging.start_copy({allocation_, chunk}, to_device);
  }

 private:
  std::size_t extent() const { return layout_.shape[axis_]; }
  std::size_t in_row() const { return divide_up(extent(), slices_); }
  std::size_t first_slice(std::size_t index) const { return index % in_row() * slices_; }

  Allocation& allocation_;
  Layout layout_;
  std::size_t axis_, slice_bytes_;
  std::size_t slices_;  // In one chunk.
};

}  // namespace

void move_out(const BufferView& from, std::span<std::byte> to) {
  if (to.empty()) return;
  if (from.allocation.host != nullptr) {
    return copy_on_host(address_of(from.allocation.host), from.layout, address_of(to.data()),
                        packed(from.layout));
  }
  const Chunks chunks(from);
  share_out(to.size(), chunks.count(), [&](const auto& take) {
    auto pair = chunks.pair();
    std::array<std::size_t, 2> index = {};
    bool more = take(index[0]);
    if (more) chunks.start_copy(pair[0], index[0], false);
    for (std::size_t own = 0; more; own ^= 1) {
      more = take(index[own ^ 1]);
      if (more) chunks.start_copy(pair[own ^ 1], index[own ^ 1], false);
      pair[own].finish_copy();
      std::memcpy(&to[chunks.offset(index[own])], pair[own].bytes(), chunks.size(index[own]));
    }
  });
}

void move_in(std::span<const std::byte> from, const BufferView& to) {
  if (from.empty()) return;
  if (to.allocation.host != nullptr) {
    return copy_on_host(address_of(from.data()), packed(to.layout), address_of(to.allocation.host),
                        to.layout);
  }
  const auto copy = [&](std::size_t offset, std::span<std::byte> chunk) {
    std::memcpy(chunk.data(), &from[offset], chunk.size());
  };
  move_in(copy, to);
}

void move_in(const ChunkSource& from, const BufferView& to) {
  const Chunks chunks(to);
  share_out(chunks.bytes(), chunks.count(), [&](const auto& take) {
    auto pair = chunks.pair();
    for (std::size_t index = 0, own = 0; take(index); own ^= 1) {
      const std::size_t offset = chunks.offset(index);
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
