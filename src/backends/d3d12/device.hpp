// A device has one queue, on which batches run one after another.
#pragma once

#include <memory>
#include <mutex>

#include <plait/hal/timers.hpp>

#include "backends/d3d12/queue/list_pool.hpp"
#include "backends/d3d12/raster/raster.hpp"

namespace plait::d3d12 {

class Device final : public hal::Device, public hal::Timers, public hal::Reports {
 public:
  Device(const Adapter& adapter, bool timed);

  const hal::Traits& traits() const override { return context_.adapter().traits; }
  std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes) override;
  std::unique_ptr<hal::Kernel> create_kernel(
      std::shared_ptr<const hal::Artifact> artifact) override;
  std::unique_ptr<hal::Fence> submit(const hal::Batch& batch,
                                     std::span<hal::Fence* const> after) override;
  void* family(std::string_view name) override;
  std::vector<hal::Timing> timings(hal::Fence& fence) override;
  // Kernels write reports in the host's memory, which the core has zeroed itself.
  std::unique_ptr<hal::Memory> allocate_reports(std::size_t bytes) override {
    return allocate(hal::Heap::staging, bytes);
  }
  void clear(const hal::Binding& /*report*/) override {}

 private:
  class Fence;

  std::unique_ptr<CommandList> list_for(const hal::Batch& batch);
  void record(CommandList& list, const hal::Batch& batch);

  Context context_;
  const bool timed_;
  Com<ID3D12Fence> progress_;
  ListPool lists_;
  std::mutex mutex_;  // Covers recording and submitting, and so what follows.
  std::uint64_t submitted_ = 0;
  Shared shared_{context_};
  Raster raster_{context_};
};

}  // namespace plait::d3d12
