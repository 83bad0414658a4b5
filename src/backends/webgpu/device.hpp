// WebGPU has one queue, on which everything runs in order. One lock covers all that touches it.
#pragma once

#include <memory>
#include <mutex>

#include <plait/hal/device.hpp>

#include "backends/webgpu/driver/context.hpp"
#include "backends/webgpu/kernels/dispatches.hpp"
#include "backends/webgpu/queue/encoder.hpp"
#include "backends/webgpu/queue/timeline.hpp"
#include "backends/webgpu/queue/transfers.hpp"
#include "backends/webgpu/raster/raster.hpp"
#include "backends/webgpu/textures/blits.hpp"

namespace plait::webgpu {

class Device final : public hal::Device, public hal::Timers, public hal::Reports {
 public:
  explicit Device(const Adapter& adapter, bool timed = false);

  const hal::Traits& traits() const override { return traits_; }
  std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes) override;
  std::unique_ptr<hal::Kernel> create_kernel(
      std::shared_ptr<const hal::Artifact> artifact) override;
  std::unique_ptr<hal::Fence> submit(const hal::Batch& batch,
                                     std::span<hal::Fence* const> after) override;
  void* family(std::string_view name) override;
  std::vector<hal::Timing> timings(hal::Fence& fence) override;
  std::unique_ptr<hal::Memory> allocate_reports(std::size_t bytes) override;
  void clear(const hal::Binding& report) override;

  Context& context() { return context_; }

 private:
  class Fence;
  struct LockedMemory;

  void encode_level(const hal::Batch& batch, std::span<const hal::Graph::Node> nodes);

  hal::Traits traits_;
  Context context_;
  std::mutex mutex_;
  Encoder encoder_{context_};
  Timeline timeline_{context_, encoder_};
  Stopwatch stopwatch_;
  Transfers transfers_{encoder_, timeline_};
  Dispatches dispatches_{encoder_, transfers_, stopwatch_};
  Blits blits_{encoder_};
  Raster raster_{context_, mutex_};
};

}  // namespace plait::webgpu
