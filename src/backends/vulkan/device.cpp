#include "backends/vulkan/device.hpp"

#include <atomic>
#include <vector>

#include "backends/vulkan/kernel.hpp"

namespace plait::vulkan {
namespace {

class Fence final : public hal::Fence {
 public:
  explicit Fence(RecordingCache& cache) : cache_(cache) {}
  ~Fence() override { delete recording_.load(); }  // Still there only if the device was lost.

  void start(Point point, std::unique_ptr<Recording> recording) {
    point_ = point;
    recording_ = recording.release();
  }
  Point point() const { return point_; }

  bool done() override {
    if (!point_.queue->reached(point_.value)) return false;
    release();
    return true;
  }

  void wait() override {
    point_.queue->wait(point_.value);
    release();
  }

 private:
  void release() {
    if (std::unique_ptr<Recording> recording{recording_.exchange(nullptr)}) {
      cache_.put_back(std::move(recording));
    }
  }

  RecordingCache& cache_;
  Point point_;
  std::atomic<Recording*> recording_ = nullptr;  ///< Owned, until the first caller sees the end.
};

}  // namespace

std::unique_ptr<hal::Memory> Device::allocate(hal::Heap heap, std::size_t bytes) {
  return workshop_.allocator.allocate(heap, bytes);
}

std::unique_ptr<hal::Kernel> Device::create_kernel(std::shared_ptr<const hal::Artifact> artifact) {
  return std::make_unique<Kernel>(workshop_.context, workshop_.layout, std::move(artifact));
}

std::unique_ptr<hal::Fence> Device::submit(const hal::Batch& batch,
                                           std::span<hal::Fence* const> after) {
  std::vector<Point> points;
  points.reserve(after.size());
  for (const hal::Fence* fence : after) points.push_back(static_cast<const Fence*>(fence)->point());
  auto fence = std::make_unique<Fence>(recordings_);
  const Queues::Claim queue = queues_.choose(work_of(batch), points);
  auto recording = recordings_.take(batch, queue->family());
  const Point end = queue->submit(recording->commands(), points);
  fence->start(end, std::move(recording));
  return fence;
}

}  // namespace plait::vulkan
