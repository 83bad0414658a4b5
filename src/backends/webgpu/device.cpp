#include "backends/webgpu/device.hpp"

#include <chrono>
#include <cstdlib>
#include <thread>

#include "backends/webgpu/driver/browser.hpp"
#include "backends/webgpu/kernels/kernel.hpp"
#include "backends/webgpu/raster/passes.hpp"
#include "backends/webgpu/textures/texture_copies.hpp"
#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::webgpu {
namespace {

constexpr WGPUBufferUsage kEveryUse = WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc |
                                      WGPUBufferUsage_Vertex | WGPUBufferUsage_Index |
                                      WGPUBufferUsage_Indirect;

struct StagingMemory : hal::Memory {
  ~StagingMemory() override { ::operator delete[](host, std::align_val_t{kBindingAlignment}); }
};

std::unique_ptr<hal::Memory> allocate_staging(std::size_t bytes) {
  auto memory = std::make_unique<StagingMemory>();
  memory->host = static_cast<std::byte*>(
      ::operator new[](bytes, std::align_val_t{kBindingAlignment}, std::nothrow));
  if (memory->host == nullptr) return nullptr;
  memory->heap = hal::Heap::staging;
  memory->bytes = bytes;
  memory->address = address_of(memory->host);
  return memory;
}

}  // namespace

struct Device::LockedMemory : DeviceMemory {
  explicit LockedMemory(std::mutex& device_mutex) : mutex(device_mutex) {}
  ~LockedMemory() override {
    const std::lock_guard lock(mutex);
    buffer.reset();
  }

  std::mutex& mutex;
  std::vector<std::byte> mirror;  // Of reports.
};

class Device::Fence : public hal::Fence {
 public:
  Fence(Device& device, std::uint64_t point, std::shared_ptr<const Laps> laps)
      : device_(device), point_(point), laps_(std::move(laps)) {}

  const Laps& laps() const { return *laps_; }

  bool done() override {
    if (device_.timeline_.reached(point_)) return true;
    const std::unique_lock lock(device_.mutex_, std::try_to_lock);
    if (lock) device_.timeline_.advance();
    return device_.timeline_.reached(point_);
  }

  // wgpu's blocking wait would stall every other thread's submissions. This one polls instead. It
  // sleeps only once the wait is long, since on some systems the shortest sleep is a millisecond.
  void wait() override {
    using namespace std::chrono_literals;
    const auto start = std::chrono::steady_clock::now();
    while (!done()) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited < 10ms) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 64, 2ms));
      }
    }
  }

 private:
  Device& device_;
  std::uint64_t point_;
  std::shared_ptr<const Laps> laps_;
};

Device::Device(const Adapter& adapter, bool timed)
    : traits_(adapter.traits), context_(adapter), stopwatch_(encoder_, timeline_, timed) {
  traits_.max_buffers = context_.limits().maxStorageBuffersPerShaderStage;
  traits_.vertex_stores = context_.has(WGPUNativeFeature_VertexWritableStorage);
}

std::unique_ptr<hal::Memory> Device::allocate(hal::Heap heap, std::size_t bytes) {
  if (heap == hal::Heap::staging) return allocate_staging(bytes);
  auto memory = std::make_unique<LockedMemory>(mutex_);
  try {
    memory->buffer = std::make_unique<Buffer>(context_, bytes, kEveryUse);
  } catch (const Error& error) {
    if (error.code() == Errc::out_of_memory) return nullptr;
    throw;
  }
  memory->bytes = bytes;
  memory->address = memory->buffer->address();
  return memory;
}

std::unique_ptr<hal::Memory> Device::allocate_reports(std::size_t bytes) {
  auto memory = allocate(hal::Heap::device, bytes);
  if (!memory) return nullptr;
  std::vector<std::byte>& mirror = static_cast<LockedMemory&>(*memory).mirror;
  mirror.resize(bytes);
  memory->host = mirror.data();
  return memory;
}

void Device::clear(const hal::Binding& report) {
  const std::lock_guard lock(mutex_);
  const std::vector<std::byte> zeroes(report.bytes);
  encoder_.write(zeroes.data(), range_of(report));
  context_.check(Errc::execution_failed, "clear a report");
}

std::unique_ptr<hal::Kernel> Device::create_kernel(std::shared_ptr<const hal::Artifact> artifact) {
  return std::make_unique<Kernel>(context_, std::move(artifact));
}

std::vector<hal::Timing> Device::timings(hal::Fence& fence) {
  return static_cast<Fence&>(fence).laps().timings();
}

void* Device::family(std::string_view name) {
  if (name == hal::Timers::kName && stopwatch_.runs()) return static_cast<hal::Timers*>(this);
  if (name == hal::Reports::kName) return static_cast<hal::Reports*>(this);
  const bool offered = name == hal::Raster::kName && traits_.features.has(Feature::raster);
  return offered ? static_cast<hal::Raster*>(&raster_) : nullptr;
}

void Device::encode_level(const hal::Batch& batch, std::span<const hal::Graph::Node> nodes) {
  for (const hal::Graph::Node& node : nodes) {
    if (node.command == hal::Graph::kJoin) continue;
    const hal::Command& command = batch.commands[node.command];
    if (command.op == hal::Op::dispatch) {
      dispatches_.dispatch(batch, node.command);
      continue;
    }
    stopwatch_.start();
    switch (command.op) {
      case hal::Op::copy:
        transfers_.copy(batch, command);
        break;
      case hal::Op::fill:
        transfers_.fill(batch, command);
        break;
      case hal::Op::clear_texture:
        clear_texture(encoder_, *view_in(texture_transfer_of(batch, command).to));
        break;
      case hal::Op::copy_texture:
        copy_texture(encoder_, transfers_, blits_, batch, command);
        break;
      case hal::Op::downsample: {
        const hal::TextureTransfer& levels = texture_transfer_of(batch, command);
        blits_.downsample(*view_in(levels.from), *view_in(levels.to));
        break;
      }
      case hal::Op::render:
        encode_pass(encoder_, batch, command);
        break;
      case hal::Op::present:
        static_cast<AnySurface*>(batch.bindings(command)[1].memory)
            ->present(encoder_, blits_, *view_in(texture_transfer_of(batch, command).from));
        break;
      default:
        fail(Errc::unsupported, "WebGPU has no native commands");
    }
    stopwatch_.stop({&node.command, 1});
  }
  dispatches_.end_level();
}

std::unique_ptr<hal::Fence> Device::submit(const hal::Batch& batch,
                                           std::span<hal::Fence* const> /*after*/) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<const Laps> laps = stopwatch_.begin(batch);
  try {
    std::uint32_t start = 0;
    for (const std::uint32_t end : batch.graph->level_ends) {
      encode_level(batch, std::span(batch.graph->nodes).subspan(start, end - start));
      start = end;
    }
    stopwatch_.collect();
    if (const hal::Binding& report = batch.report; report.memory != nullptr) {
      timeline_.read_back(range_of(report), {.to = address_of(report.memory->host + report.offset),
                                             .run = report.bytes});
    }
    const std::uint64_t point = timeline_.submit();
    encoder_.trim();
    if constexpr (kInBrowser) {
      return browser::make_fence(context_.device(), [this] { timeline_.advance(); });
    }
    return std::make_unique<Fence>(*this, point, laps);
  } catch (...) {
    dispatches_.drop_held();
    timeline_.abandon();
    throw;
  }
}

}  // namespace plait::webgpu
