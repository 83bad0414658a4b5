#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include <plait/hal/device.hpp>

#include "core/common/attached_objects.hpp"
#include "core/common/backend_ptr.hpp"
#include "core/common/settings.hpp"
#include "core/common/shape_cache.hpp"
#include "core/state/allocation.hpp"
#include "core/state/bindless_handles.hpp"
#include "core/state/unified_memory.hpp"
#include "memory/allocator.hpp"

namespace plait::hal {
class Raster;
}

namespace plait::profiling {
class Profiler;
}

namespace plait::detail {

// The layers above keep these for each device. device/registry.cpp puts a device together.
class Checker;
class LoopRunner;
class OpenLists;
class RecordingPool;
class ReportPool;
struct Plan;
struct TemporaryLayout;
struct Work;

/// What a device needs from the queue.
struct QueueHooks {
  /// Returns once the work that can finish without the host has.
  void (*wait_for_work)(DeviceState& device);
  /// Called once a device is lost. Any lock may be held.
  void (*on_loss)();
};

/// The work of a device that waits for no gate, which back-pressure limits. The totals only rise.
struct Backlog {
  struct Totals {
    std::uint64_t works = 0, staged_bytes = 0;
  };
  Totals entered, retired;
};

/// The order of one Stream's lists.
struct Timeline {
  BackendPtr<hal::Stream> native;  ///< Only with Interop.
  bool borrowed = false;
  // Guarded by the queue's lock.
  std::shared_ptr<Work> last;                 ///< Until it has retired.
  std::deque<std::weak_ptr<Work>> unsettled;  ///< The oldest first. Some may have settled.
  UnreportedFailures unreported;
};

/// Held by every handle, recording and unfinished work of the device, and holds none of them. It
/// may be destroyed on any thread.
class DeviceState : public std::enable_shared_from_this<DeviceState> {
 public:
  DeviceState(std::unique_ptr<hal::Device> opened, hal::Traits completed, QueueHooks hooks);

  /// Whether it was opened before fork(), and this is the child.
  bool inherited() const { return generation_ != fork_generation(); }
  /// Throws device_lost once it is lost, and in a forked child.
  void check() const {
    if (lost() || inherited()) refuse();
  }
  bool lost() const { return lost_.load(std::memory_order_acquire); }
  Error loss() const;  ///< Once it is lost.
  /// Takes note of a back end's error. Any lock may be held.
  void note(const Error& error);
  /// Calls the back end, and takes note of what it throws.
  template <class Call>
  decltype(auto) noting(const Call& call) {
    try {
      return call();
    } catch (const Error& error) {
      note(error);
      throw;
    }
  }
  /// Throws unsupported: `what` needs the feature.
  [[noreturn]] void refuse_feature(std::string_view what, Feature feature) const;
  /// Throws unsupported without Feature::native_interop.
  hal::Interop& require_interop(const char* what) const;
  std::shared_ptr<Timeline> make_timeline();
  std::shared_ptr<Timeline> borrow_timeline(void* native);
  std::shared_ptr<Timeline> default_timeline();
  /// From the back end itself. Null if it has none.
  std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes);
  hal::Memory& memory_for_empty_buffers();

  const std::unique_ptr<hal::Device> backend;
  const hal::Traits traits;
  hal::Interop* const interop;
  hal::Raster* const raster;  ///< Null without Feature::raster.
  const QueueHooks queue_hooks;
  memory::Allocator allocator, staging;
  /// The root of all foreign memory. Its bytes are numbered by their addresses.
  Allocation imports{Allocation::Kind::external};
  UnifiedMemory unified{*this};
  std::mutex files_mutex;
  std::map<std::uint64_t, Allocation*> files;     ///< Mapped ones, by address.
  std::shared_ptr<profiling::Profiler> profiler;  ///< Null unless it is profiled.
  /// Gives the works of a list their observers. Null unless the device is profiled or labelled.
  void (*observe)(std::span<const std::shared_ptr<Work>> works) = nullptr;
  std::shared_ptr<RecordingPool> recordings;
  std::shared_ptr<ReportPool> reports;
  ShapeCache<Plan> plans;
  std::shared_ptr<LoopRunner> loops;
  ShapeCache<TemporaryLayout> temporary_layouts;
  std::optional<ForcedOrder> forced_order;
  bool fuses = false;
  AttachedObjects attached;
  BindlessHandles handles;
  Checker* checker = nullptr;             ///< In checked mode, the same as `backend`.
  std::shared_ptr<OpenLists> open_lists;  ///< Only in checked mode.

  // Guarded by the queue's lock.
  Backlog backlog;
  std::multiset<std::pair<std::uint64_t, std::uint64_t>> imported;  ///< Each import's two ends.
  UnreportedFailures unreported;
  std::weak_ptr<Work> last_in_forced_order;  ///< What the next list follows.

 private:
  [[noreturn]] void refuse() const;

  const std::uint32_t generation_ = fork_generation();
  std::atomic<bool> lost_ = false;
  std::once_flag losing_;
  std::mutex mutex_;
  std::string why_lost_;
  std::shared_ptr<Timeline> default_timeline_;
  std::unique_ptr<hal::Memory> nothing_;
};

}  // namespace plait::detail
