// The back-end contract, part 3: devices and their providers. docs/providers.md is the guide.
//
// A back end only translates. The core has checked every argument, found every dependency, and
// holds back work that waits for the host, so whatever is submitted here can run to its end.
// Every function may be called from any thread, at the same time as any other. Failures are thrown
// as plait::Error; after device_lost the core submits nothing more.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <plait/api.hpp>
#include <plait/device_info.hpp>
#include <plait/hal/batch.hpp>
#include <plait/hal/kernel.hpp>

namespace plait::hal {

/// Rises when these headers change in a way that needs providers to be compiled again.
inline constexpr int kVersion = 4;

/// The end of one batch. Once it is done, the batch's writes are visible to the host and to every
/// later batch. The core drops it only after that, or after the device is lost.
class Fence {
 public:
  virtual ~Fence() = default;
  /// Never blocks. Throws the batch's error, once nothing of it is running any more.
  virtual bool done() = 0;
  /// Blocks until done() is true or throws.
  virtual void wait() = 0;
  /// Lets a back end that knows when a batch ends say so, where the core would otherwise poll.
  /// Return true to promise one call of `ended`, on any thread, this one too, with no lock held.
  /// That call may destroy the fence and the device.
  virtual bool notify(const std::function<void()>& /*ended*/) { return false; }
};

struct Traits {
  DeviceInfo info;  ///< The core sets `id` and `backend`.
  Target target;
  Features features;
  std::array<std::uint32_t, 3> max_group_size = {1024, 1024, 64};
  /// The most groups that a foreign kernel can run. Generated kernels have no limit.
  std::array<std::uint32_t, 3> max_foreign_groups = {65535, 65535, 65535};
  bool shared_memory = false;  ///< It has Heap::shared. If not, the core copies in and out.
  /// submit() honours `after`. If not, a batch is submitted once those before it are done.
  bool orders_batches = false;
  // A shader that cannot report within these three is compiled with Bounds::ignore.
  std::size_t max_buffers = SIZE_MAX;  ///< Of one dispatch or draw, its report included.
  bool vertex_stores = true, fragment_stores = true;
};

/// Its memory, kernels, streams and fences are all destroyed before it is.
class Device {
 public:
  virtual ~Device() = default;

  virtual const Traits& traits() const = 0;
  /// `bytes` is a multiple of 256, and not zero. Returns null when the memory has run out.
  virtual std::unique_ptr<Memory> allocate(Heap heap, std::size_t bytes) = 0;
  /// Throws compile_failed for damaged code, invalid_argument for code that disagrees with its
  /// signature, and unsupported for code past the device's limits.
  virtual std::unique_ptr<Kernel> create_kernel(std::shared_ptr<const Artifact> artifact) = 0;
  /// Starts the batch behind `after`, fences of this device, and beside anything else. If it
  /// throws, nothing of the batch is running any more.
  virtual std::unique_ptr<Fence> submit(const Batch& batch, std::span<Fence* const> after) = 0;

  /// An optional family, such as Interop, by its kName; null if the device lacks it.
  virtual void* family(std::string_view /*name*/) { return nullptr; }
};

class Stream {
 public:
  virtual ~Stream() = default;
  virtual void* native() const = 0;
};

/// The family behind Feature::native_interop. Its devices also run Op::native.
class Interop {
 public:
  static constexpr std::string_view kName = "interop";

  virtual std::unique_ptr<Stream> create_stream() = 0;
  virtual std::unique_ptr<Stream> borrow_stream(void* native) = 0;
  /// Someone else's memory, at any alignment. Throws invalid_argument if it is not the device's.
  virtual std::unique_ptr<Memory> borrow_memory(void* native, std::size_t bytes) = 0;
  /// Whether borrow_memory takes any host pointer, a mapped file's too.
  virtual bool addresses_host() const = 0;

 protected:
  ~Interop() = default;
};

/// Memory for Batch::report, of a device that has neither Heap::shared nor Format::host.
class Reports {
 public:
  static constexpr std::string_view kName = "reports";

  /// Memory that kernels write. Once a batch's fence is done, `host` has a copy of its
  /// report. Returns null when the memory has run out.
  virtual std::unique_ptr<Memory> allocate_reports(std::size_t bytes) = 0;
  /// Zeroes a report for all later batches. No unfinished one uses it.
  virtual void clear(const Binding& report) = 0;

 protected:
  ~Reports() = default;
};

class Provider {
 public:
  virtual ~Provider() = default;
  /// By ordinal, best first. Throws backend_unavailable, with the reason, rather than return none.
  virtual std::vector<DeviceInfo> devices() = 0;
  /// Throws backend_unavailable, with the reason, for a device that has an ordinal but can never be
  /// opened. plait::devices() then leaves it out.
  virtual void check_usable(std::size_t /*ordinal*/) {}
  /// `ordinal` is one that devices() listed, and check_usable() accepted.
  virtual std::unique_ptr<Device> open(std::size_t ordinal, const DeviceOptions& options) = 0;
};

/// Makes Device::open(name) reach `provider`, for the rest of the process. "auto" never picks it.
/// Throws invalid_argument if the name is taken or malformed, and unsupported for another version.
PLAIT_API void register_provider(const std::string& name, std::shared_ptr<Provider> provider,
                                 int version = kVersion);

}  // namespace plait::hal
