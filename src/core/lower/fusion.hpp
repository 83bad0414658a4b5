// Fusion of a list that comes back. The commands stay as they are, and so does all that the queue
// and its messages know of them. The fused dispatches are added behind them, and each batch gets a
// graph that names those in their place.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include <plait/schedule.hpp>

#include "core/common/backend_ptr.hpp"
#include "core/fuse/launches.hpp"
#include "core/lower/lowered_list.hpp"

namespace plait::detail {

/// For the lists of one shape and one geometry. Thread-safe. Whoever holds it holds the device too,
/// or is the device's cache of plans.
class Fusion : public std::enable_shared_from_this<Fusion> {
 public:
  Fusion(std::weak_ptr<Fusions> owner, const hal::Digest& geometry)
      : owner_(std::move(owner)), geometry_(geometry) {}

  /// Once it is settled, that depends on the values that its indices are multiplied by too.
  bool suits(const PlannedList& list, const hal::Digest& geometry) const;

  /// Counts a submission, and has the second start the compilers in the background.
  void note_submission(const PlannedList& list);
  /// Returns once it is_settled, having done here what the background has not begun.
  void settle(const PlannedList& list);
  bool is_settled() const { return settled_.load(std::memory_order_acquire); }

  // These need it settled.
  bool changes_nothing() const { return dispatches_.empty(); }
  bool fits(const Recording& list) const;
  /// `list` itself if it cannot be fused after all.
  PlannedList apply(const PlannedList& list) const;
  /// Their names are those of the fused kernels, and else empty.
  const std::vector<Schedule::Launch>& launches() const { return launches_; }

 private:
  class Compilation;
  struct Dispatch {
    FusedDispatch arguments;
    const hal::Kernel* kernel;
  };

  std::shared_ptr<Compilation> compilation_for(const PlannedList& list);
  void load(Compilation& compilation, DeviceState& device);
  hal::Graph load_section(std::span<const PlannedLaunch> launches, const Sketch& sketch,
                          std::vector<schedule::RangeAccess>& accesses, DeviceState& device);
  const hal::Kernel* kernel_for(const PlannedLaunch& launch, DeviceState& device);

  std::weak_ptr<Fusions> owner_;
  hal::Digest geometry_;
  std::atomic<std::uint32_t> submissions_ = 0;
  std::atomic<bool> queued_ = false, settled_ = false;
  std::mutex mutex_, loading_;
  std::shared_ptr<Compilation> compilation_;  // Until it has settled.

  std::vector<BackendPtr<hal::Kernel>> kernels_;
  std::vector<Dispatch> dispatches_;
  std::vector<Schedule::Launch> launches_;
  std::vector<hal::Graph> graphs_;  // By part, and then the bodies of loops.
};

/// The fusion for a list's geometry: `own` if that suits, else the device's, which is made if it is
/// new. Null if the list cannot have one. Unless `insists`, it is also null for a list whose
/// indices keep changing.
std::shared_ptr<Fusion> find_fusion(const PlannedList& list, bool insists,
                                    std::shared_ptr<Fusion> own = {});

/// For a list that is submitted once. Never waits for a compiler.
PlannedList fused_if_ready(PlannedList list);

}  // namespace plait::detail
