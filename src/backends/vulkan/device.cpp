#include "backends/vulkan/device.hpp"

#include <mutex>
#include <vector>

#include "backends/vulkan/kernel.hpp"
#include "backends/vulkan/raster/surface.hpp"
#include "base/profiling.hpp"

namespace plait::vulkan {
namespace {

class Fence final : public hal::Fence {
 public:
  Fence(Queues& queues, CommandBufferCache& cache) : queues_(queues), cache_(cache) {}

  void start(Point point, std::unique_ptr<CommandBuffer> command_buffer) {
    point_ = point;
    command_buffer_ = std::move(command_buffer);
  }
  Point point() const { return point_; }
  std::vector<hal::Timing> take_timings() { return std::move(timings_); }

  bool done() override {
    if (!queues_.reached(point_)) return false;
    release();
    return true;
  }

  void wait() override {
    queues_.wait(point_);
    release();
  }

 private:
  void release() {
    const std::lock_guard lock(mutex_);
    if (!command_buffer_) return;
    if (const Markers* markers = command_buffer_->markers()) timings_ = markers->read();
    cache_.put_back(std::move(command_buffer_));
  }

  Queues& queues_;
  CommandBufferCache& cache_;
  Point point_;
  std::mutex mutex_;
  /// It goes back to the cache when a caller sees that the batch has ended.
  std::unique_ptr<CommandBuffer> command_buffer_;
  std::vector<hal::Timing> timings_;
};

}  // namespace

Device::Device(const Adapter& adapter, const DeviceOptions& options) : shared_(adapter) {
  shared_.timed = options.profile && adapter.features.v12.hostQueryReset;
  shared_.labelled = wants_labels(options) && instance_enables(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
}

std::unique_ptr<hal::Memory> Device::allocate(hal::Heap heap, std::size_t bytes) {
  return shared_.allocator.allocate(heap, bytes);
}

std::unique_ptr<hal::Kernel> Device::create_kernel(std::shared_ptr<const hal::Artifact> artifact) {
  return std::make_unique<Kernel>(shared_.context, shared_.layout, artifact);
}

std::unique_ptr<hal::Fence> Device::submit(const hal::Batch& batch,
                                           std::span<hal::Fence* const> after) {
  std::vector<Point> points;
  points.reserve(after.size());
  for (const hal::Fence* fence : after) points.push_back(static_cast<const Fence*>(fence)->point());
  auto fence = std::make_unique<Fence>(queues_, command_buffers_);
  const Queues::Claim claim = queues_.choose(role_for(batch), points);
  auto command_buffer = command_buffers_.take(batch, claim.queue().family());
  if (const Markers* markers = command_buffer->markers()) markers->rewind();
  const hal::Command& first = batch.commands[0];
  Surface* surface = first.op == hal::Op::present ? &surface_of(batch, first) : nullptr;
  const Point end =
      claim.queue().submit(command_buffer->commands(), points,
                           surface != nullptr ? surface->target().drawn : VK_NULL_HANDLE);
  if (surface != nullptr) surface->show();
  fence->start(end, std::move(command_buffer));
  return fence;
}

std::vector<hal::Timing> Device::timings(hal::Fence& fence) {
  return static_cast<Fence&>(fence).take_timings();
}

void* Device::family(std::string_view name) {
  const Adapter& adapter = shared_.context.adapter;
  if (name == hal::Timers::kName && shared_.timed) return static_cast<hal::Timers*>(this);
  if (name == hal::Raster::kName && adapter.draws) return static_cast<hal::Raster*>(&raster_);
  if (name == hal::Rays::kName && adapter.features.acceleration.accelerationStructure) {
    return static_cast<hal::Rays*>(&rays_);
  }
  if (name == hal::Matrices::kName && traits().target.arch == hal::kCooperativeVectors) {
    return static_cast<hal::Matrices*>(&matrices_);
  }
  return nullptr;
}

}  // namespace plait::vulkan
