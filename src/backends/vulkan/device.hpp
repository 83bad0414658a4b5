// The Vulkan back end. A batch is reduced to an outline, by which a command buffer is found or
// recorded. The command buffer goes to whichever queue suits it.
#pragma once

#include <memory>
#include <span>

#include <plait/hal/timers.hpp>

#include "backends/vulkan/command_buffer_cache.hpp"
#include "backends/vulkan/matrices.hpp"
#include "backends/vulkan/queues.hpp"
#include "backends/vulkan/raster/family.hpp"
#include "backends/vulkan/rays/family.hpp"

namespace plait::vulkan {

class Device final : public hal::Device, public hal::Timers {
 public:
  Device(const Adapter& adapter, const DeviceOptions& options);

  const hal::Traits& traits() const override { return shared_.context.adapter.traits; }
  std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes) override;
  std::unique_ptr<hal::Kernel> create_kernel(
      std::shared_ptr<const hal::Artifact> artifact) override;
  std::unique_ptr<hal::Fence> submit(const hal::Batch& batch,
                                     std::span<hal::Fence* const> after) override;
  void* family(std::string_view name) override;
  std::vector<hal::Timing> timings(hal::Fence& fence) override;

  CommandBufferCache::Stats cache_stats() { return command_buffers_.stats(); }
  std::size_t driver_bytes() const { return shared_.allocator.driver_bytes(); }

 private:
  SharedState shared_;
  Rays rays_{shared_};
  Matrices matrices_{shared_.context};
  CommandBufferCache command_buffers_{shared_};
  /// Declared after the members above, as its destructor waits for the device to finish with them.
  Queues queues_{shared_.context};
  Raster raster_{shared_, queues_};
};

}  // namespace plait::vulkan
