// The Vulkan back end. A batch becomes a plan, a plan finds or makes a recording, and the recording
// goes to whichever queue suits it.
#pragma once

#include <memory>
#include <span>

#include <plait/hal/timers.hpp>

#include "backends/vulkan/matrices.hpp"
#include "backends/vulkan/queues.hpp"
#include "backends/vulkan/raster/family.hpp"
#include "backends/vulkan/rays/family.hpp"
#include "backends/vulkan/recording_cache.hpp"

namespace plait::vulkan {

class Device final : public hal::Device, public hal::Timers {
 public:
  Device(const Adapter& adapter, const DeviceOptions& options);

  const hal::Traits& traits() const override { return workshop_.context.adapter.traits; }
  std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes) override;
  std::unique_ptr<hal::Kernel> create_kernel(
      std::shared_ptr<const hal::Artifact> artifact) override;
  std::unique_ptr<hal::Fence> submit(const hal::Batch& batch,
                                     std::span<hal::Fence* const> after) override;
  void* family(std::string_view name) override;
  std::vector<hal::Timing> timings(hal::Fence& fence) override;

  RecordingCache::Stats cache_stats() { return recordings_.stats(); }
  std::size_t driver_bytes() const { return workshop_.allocator.driver_bytes(); }

 private:
  Workshop workshop_;
  Rays rays_{workshop_};
  Matrices matrices_{workshop_.context};
  RecordingCache recordings_{workshop_};
  Queues queues_{workshop_.context};  ///< After those, as its destructor waits for the device.
  Raster raster_{workshop_, queues_};
};

}  // namespace plait::vulkan
