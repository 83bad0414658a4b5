#include "backends/d3d12/device.hpp"

#include "backends/d3d12/queue/compute.hpp"
#include "backends/d3d12/raster/surface.hpp"
#include "base/error.hpp"

namespace plait::d3d12 {

// It keeps its batch's list from being used again.
class Device::Fence final : public hal::Fence {
 public:
  Fence(Device& device, std::uint64_t value, std::unique_ptr<CommandList> list)
      : device_(device), value_(value), list_(std::move(list)) {}
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence() override { device_.lists_.give_back(std::move(list_)); }

  const CommandList& list() const { return *list_; }

  bool done() override {
    const std::uint64_t reached = device_.progress_->GetCompletedValue();
    if (reached == UINT64_MAX) device_.context_.fail_as_lost();
    return reached >= value_;
  }

  void wait() override {
    while (!done()) {  // Without an event the call blocks. The removal of the device ends it too.
      device_.context_.check(device_.progress_->SetEventOnCompletion(value_, nullptr),
                             "wait for a list");
    }
  }

 private:
  Device& device_;
  std::uint64_t value_;
  std::unique_ptr<CommandList> list_;
};

Device::Device(const Adapter& adapter, bool timed)
    : context_(adapter),
      timed_(timed),
      progress_(context_.create<ID3D12Fence>("make a fence", &ID3D12Device::CreateFence, UINT64{0},
                                             D3D12_FENCE_FLAG_NONE)) {}

std::unique_ptr<hal::Memory> Device::allocate(hal::Heap heap, std::size_t bytes) try {
  auto buffer =
      context_.create_buffer(heap == hal::Heap::device ? Pool::device : Pool::host, bytes);
  buffer->heap = heap;
  return buffer;
} catch (const Error& error) {
  if (error.code() == Errc::out_of_memory) return nullptr;
  throw;
}

std::unique_ptr<hal::Kernel> Device::create_kernel(std::shared_ptr<const hal::Artifact> artifact) {
  return std::make_unique<Kernel>(context_, artifact);
}

void* Device::family(std::string_view name) {
  if (name == hal::Timers::kName && timed_) return static_cast<hal::Timers*>(this);
  if (name == hal::Reports::kName) return static_cast<hal::Reports*>(this);
  return name == hal::Raster::kName ? static_cast<hal::Raster*>(&raster_) : nullptr;
}

std::vector<hal::Timing> Device::timings(hal::Fence& fence) {
  return static_cast<Fence&>(fence).list().timings();
}

void Device::record(CommandList& list, const hal::Batch& batch) {
  Encoder encoder(shared_, list, batch);
  if (timed_) list.time_commands(batch.graph->nodes.size());
  std::vector<std::uint32_t> computing, drawing;
  for (std::uint32_t next = 0; const std::uint32_t end : batch.graph->level_ends) {
    computing.clear();
    drawing.clear();
    for (; next < end; ++next) {
      const std::uint32_t index = batch.graph->nodes[next].command;
      if (index == hal::Graph::kJoin) continue;
      (is_compute(batch.commands[index].op) ? computing : drawing).push_back(index);
    }
    encoder.barriers.order_accesses();
    encode_compute(encoder, computing);
    for (const std::uint32_t index : drawing) raster_.encode(encoder, index);
  }
  encoder.barriers.put_textures_to_rest();
  if (timed_) encoder.barriers.need(*list.ticks(), D3D12_RESOURCE_STATE_COPY_DEST);
  encoder.flush_barriers();
  list.close();
}

std::unique_ptr<CommandList> Device::list_for(const hal::Batch& batch) {
  std::unique_ptr<CommandList> list = lists_.take_replay(batch.replay);
  if (!list) {
    const hal::Digest key = key_of(batch);
    list = lists_.take_keyed(key);
    if (!list) {
      list = lists_.take_empty(context_);
      const std::lock_guard lock(mutex_);
      record(*list, batch);
      list->key = key;
      list->replay = key != hal::Digest() ? batch.replay : 0;
      return list;
    }
    list->refill(batch);
    list->replay = batch.replay;
  }
  list->has_come_back = true;
  return list;
}

std::unique_ptr<hal::Fence> Device::submit(const hal::Batch& batch,
                                           std::span<hal::Fence* const> /*after*/) {
  std::unique_ptr<CommandList> list = list_for(batch);
  ID3D12CommandList* const native = &list->native();
  const std::lock_guard lock(mutex_);
  auto fence = std::make_unique<Fence>(*this, submitted_ + 1, std::move(list));
  context_.queue().ExecuteCommandLists(1, &native);
  show_presented(batch);
  // This fails only if the device has been removed, and then nothing runs.
  context_.check(context_.queue().Signal(progress_.get(), ++submitted_), "submit a list",
                 Errc::device_lost);
  return fence;
}

}  // namespace plait::d3d12
