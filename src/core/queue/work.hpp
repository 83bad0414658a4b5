// One part of a submitted list, as a node in the order of all submitted work.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>

#include <vector>

#include "core/lower/plan.hpp"
#include "core/state/device_state.hpp"

namespace plait::detail {

class ReportLease;
struct Sharers;

/// Follows one Work, for a profiler.
class WorkObserver {
 public:
  virtual ~WorkObserver() = default;
  /// These two come around the call that hands a batch to its back end, or that runs a host step.
  virtual void launch_begins() noexcept = 0;
  virtual void launch_ends() noexcept = 0;
  /// Its outcome is known. The queue's lock is held.
  virtual void retires(Work& work) noexcept = 0;
};

/// All but the atomics are guarded by the queue's lock. It moves through its states in their
/// order, but skips `running` if it has failed already or has nothing to run.
struct Work : std::enable_shared_from_this<Work> {
  enum class State : std::uint8_t {
    held,       ///< Behind other work, or a gate that is shut.
    launching,  ///< A thread is handing it to the back end.
    running,
    ended,    ///< Its own part is over, but earlier work has yet to retire.
    retired,  ///< Its outcome is known, and nothing is ordered behind it any more.
    settled,  ///< It holds nothing, and its callbacks have run.
  };
  /// Unified memory that the device cannot address is copied in and out around its user.
  enum class Role : std::uint8_t { user, copy_in, copy_out };
  struct Edge {
    Work* after;
    bool chained;  ///< The back end keeps this order, so `after` may launch once this has.
    bool blocks;   ///< It still counts among `after`'s blockers.
    bool carries_failure;
  };
  /// What it needs until it has retired. Destroyed unlocked, as that runs users' destructors.
  struct HeldResources {
    std::shared_ptr<const Recording> recording;
    std::shared_ptr<const Plan> plan;
    std::shared_ptr<Timeline> timeline;
    std::shared_ptr<hal::Fence> fence;
    std::shared_ptr<ReportLease> reports;    ///< Null unless `batch` has a report.
    std::shared_ptr<const Sharers> sharers;  ///< Null unless it touches shared memory.
  };

  /// Whether it is a shut gate, or is ordered behind one. Only the user can then make it finish.
  bool stalled() const { return stalls != 0; }
  bool retired() const { return state >= State::retired; }
  /// Of a step, a gate or a signal; null for the gate of a Deferred.
  const HostCall* host_call() const {
    return part != nullptr ? resources.recording->host_call(part->items[0].command) : nullptr;
  }
  Allocation& root(const schedule::Usage& usage) const {
    return *resources.recording->slot(usage.space).allocation;
  }
  Tracker& tracker(const schedule::Usage& usage) const { return root(usage).tracker; }

  Kind kind = Kind::marker;
  Role role = Role::user;
  std::atomic<State> state = State::held;
  const std::uint32_t generation = fork_generation();
  std::shared_ptr<DeviceState> device;  ///< Until it has settled.
  const DeviceState* peer = nullptr;    ///< The other device of a copy between two.

  HeldResources resources;
  const Part* part = nullptr;
  hal::Batch batch;
  std::size_t staged_bytes = 0;
  std::uint64_t submission = 0;  ///< The same for all parts of a list, and rising.

  std::vector<std::shared_ptr<Work>> before;
  std::vector<Edge> dependents;
  std::uint32_t blockers = 0;   ///< Edges that block it, and its own gate. At zero it starts.
  std::uint32_t unretired = 0;  ///< Unretired work in `before`. At zero it can retire.
  std::uint32_t stalls = 0;     ///< Stalled work in `before`, and its own gate.
  std::uint64_t visited = 0;    ///< The last search that met it.

  std::shared_ptr<Failure> failure;  ///< Fixed once it has retired.
  std::vector<std::function<void(const Error*)>> callbacks;
  std::vector<std::function<void()>> resumptions;  ///< Of coroutines, once it has settled.
  std::uint64_t enqueuer = 0;   ///< Of the gate of a Deferred: the thread that made it.
  bool shut = false;            ///< Of a gate.
  bool polled = false;          ///< Its fence will not say when it is done.
  bool has_own_fence = false;   ///< The core drives its loops, so nothing can be chained behind it.
  bool fence_notified = false;  ///< Its fence has said so, perhaps while it was still launching.
  bool driven = false;          ///< A thread waits for it with no timeout, and will advance it.
  bool outlasted_a_wait = false;  ///< A thread has given up waiting for its user's function.
  std::size_t frontier_index = 0;
  Work* next_deferred = nullptr;
  std::list<std::shared_ptr<Work>>::iterator position;  ///< In Queue::unsettled.
  std::multimap<std::uint64_t, Work*>::iterator
      event_entry;  ///< Among an event's gates or signals.
  std::unique_ptr<WorkObserver> observer;
  /// Itself, until its fence has called back. The callback then captures only a pointer, which
  /// std::function holds without allocating.
  std::shared_ptr<Work> kept_for_fence;
};

/// Guarded by the queue's lock, but for `value`.
class EventState : public std::enable_shared_from_this<EventState> {
 public:
  /// The failure that keeps it from reaching `wanted`, if no signal that is on its way can.
  std::shared_ptr<Failure> failure_for(std::uint64_t wanted) const {
    const auto failed = failures.lower_bound(wanted);
    if (value >= wanted || failed == failures.end()) return nullptr;
    const auto coming = signals.lower_bound(wanted);
    return coming != signals.end() && coming->first <= failed->first ? nullptr : failed->second;
  }

  /// The lowest of the submitted signals that reach `wanted`, or null.
  Work* first_signal_for(std::uint64_t wanted) const {
    const auto coming = signals.lower_bound(wanted);
    return coming != signals.end() ? coming->second : nullptr;
  }

  const std::uint32_t generation = fork_generation();
  std::atomic<std::uint64_t> value = 0;
  std::multimap<std::uint64_t, Work*> gates, signals;
  std::map<std::uint64_t, std::shared_ptr<Failure>> failures;
};

}  // namespace plait::detail
