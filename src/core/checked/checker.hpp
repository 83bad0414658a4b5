// Checked mode's place between the core and any back end. It sends on each batch with the checks
// added as ordinary commands, and its fence throws what they found. So the failure travels as any
// other does, and a device that is not checked pays nothing.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include <plait/hal/device.hpp>
#include <plait/hal/timers.hpp>

namespace plait::detail {

class CheckedBatch;

class Checker final : public hal::Device, private hal::Timers {
 public:
  explicit Checker(std::unique_ptr<hal::Device> backend);
  ~Checker() override;

  /// As create_kernel, for a kernel that is not Plait's own. Unless it checks its own
  /// indices, it gets guard zones.
  std::unique_ptr<hal::Kernel> create_watched(std::shared_ptr<const hal::Artifact> artifact);

  const hal::Traits& traits() const override { return backend_->traits(); }
  std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes) override;
  std::unique_ptr<hal::Kernel> create_kernel(
      std::shared_ptr<const hal::Artifact> artifact) override {
    return backend_->create_kernel(std::move(artifact));
  }
  std::unique_ptr<hal::Fence> submit(const hal::Batch& batch,
                                     std::span<hal::Fence* const> after) override;
  void* family(std::string_view name) override;

 private:
  class Fence;

  std::vector<hal::Timing> timings(hal::Fence& fence) override;
  const hal::Kernel* inspector();
  std::unique_ptr<CheckedBatch> take(std::uint64_t replay);
  void give_back(std::unique_ptr<CheckedBatch> batch) noexcept;

  std::unique_ptr<hal::Device> backend_;
  std::mutex inspector_mutex_;
  bool inspector_tried_ = false;
  std::unique_ptr<hal::Kernel> inspector_;
  std::mutex spare_mutex_;
  std::vector<std::unique_ptr<CheckedBatch>> spare_;  // The oldest first.
};

}  // namespace plait::detail
