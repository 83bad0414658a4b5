#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include <plait/hal/device.hpp>

#include "core/buffer/unified_memory.hpp"
#include "core/common/attached_objects.hpp"
#include "core/common/backend_ptr.hpp"
#include "core/list/recording.hpp"
#include "core/lower/implicit_reads.hpp"
#include "core/lower/plan.hpp"
#include "core/profile/hooks.hpp"
#include "core/state/allocation.hpp"
#include "memory/allocator.hpp"

namespace plait::hal {
class Raster;
}

namespace plait::detail {

class Checker;

/// The order of one Stream's lists.
struct Timeline {
  BackendPtr<hal::Stream> native;  ///< Only with Interop.
  bool borrowed = false;
  // Guarded by the queue's lock.
  std::shared_ptr<Work> last;
  UnreportedFailures unreported;
};

/// Held by every handle, recording and unfinished work of the device, and holds none of them. It
/// may be destroyed on any thread.
class DeviceState : public std::enable_shared_from_this<DeviceState> {
 public:
  DeviceState(std::unique_ptr<hal::Device> opened, const std::string& backend_name,
              std::size_t ordinal, Capabilities mask);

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
  std::shared_ptr<Timeline> default_timeline();
  /// From the back end itself. Null if it has none.
  std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes);
  hal::Memory& memory_for_empty_buffers();

  const std::unique_ptr<hal::Device> backend;
  const hal::Traits traits;
  hal::Interop* const interop;
  hal::Raster* const raster;  ///< Null without Feature::raster.
  memory::Allocator allocator, staging;
  Allocation imports{Allocation::Kind::external};  ///< The root of foreign memory, by address.
  UnifiedMemory unified{*this};
  std::mutex files_mutex;
  std::map<std::uint64_t, Allocation*> files;     ///< Mapped ones, by address.
  std::shared_ptr<profiling::Profiler> profiler;  ///< Null unless it is profiled.
  bool observed = false;                          ///< By that, or by a tool that takes labels.
  RecordingPool recordings;
  PlanCache plans;
  AttachedObjects attached;
  BindlessHandles handles;
  Checker* checker = nullptr;  ///< In checked mode, `backend`. Set when the device is opened.

  // Guarded by the queue's lock.
  std::size_t backlog = 0;         ///< Unfinished work that waits for no gate.
  std::size_t backlog_staged = 0;  ///< Bytes of staging memory that it holds.
  std::multiset<std::pair<std::uint64_t, std::uint64_t>> imported;  ///< Each import's two ends.
  UnreportedFailures unreported;
  std::weak_ptr<Work> last_in_forced_order;  ///< In a forced order: what the next list follows.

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
