// One part of a submitted list, as a node in the order of all submitted work.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>

#include <vector>

#include "core/state/device_state.hpp"

namespace plait::detail {

/// All but the atomics are guarded by the queue's lock.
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
  };

  bool stalled() const { return stalls != 0; }
  bool retired() const { return state >= State::retired; }
  /// Of a step, a gate or a signal; null for the gate of a Deferred.
  const HostCall* host_call() const {
    return part != nullptr ? resources.recording->host_call(part->items[0].command) : nullptr;
  }
  Tracker& tracker(const schedule::Usage& usage) const {
    return resources.recording->slot(usage.space).allocation->tracker;
  }

  Kind kind = Kind::marker;
  Role role = Role::user;
  std::atomic<State> state = State::held;
  const std::uint32_t generation = fork_generation();
  std::shared_ptr<DeviceState> device;  ///< Until it has settled.
  const DeviceState* peer = nullptr;    ///< The other device of a copy between two.
  const Timeline* stream = nullptr;     ///< Only to be compared.
  HeldResources resources;
  const Part* part = nullptr;
  hal::Batch batch;
  std::size_t staged_bytes = 0;
  std::uint64_t submission = 0;  ///< The same for all parts of a list, and rising.

  std::vector<std::shared_ptr<Work>> before;
  std::vector<Edge> dependents;
  std::uint32_t blockers = 0;   ///< What keeps it from launching.
  std::uint32_t unretired = 0;  ///< Of `before`.
  std::uint32_t stalls = 0;     ///< Of `before`, those behind a shut gate; or it is one.
  std::uint64_t visited = 0;

  std::shared_ptr<Failure> failure;  ///< Fixed once it has retired.
  std::vector<std::function<void(const Error*)>> callbacks;
  std::vector<std::function<void()>> resumptions;
  std::uint64_t enqueuer = 0;  ///< Of the gate of a Deferred.
  bool shut = false;
  bool polled = false;       ///< Its fence will not say when it is done.
  bool fence_spoke = false;  ///< It did, while the work was still launching.
  std::size_t frontier_index = 0;
  Work* next_deferred = nullptr;
  std::list<std::shared_ptr<Work>>::iterator position;
  std::shared_ptr<profiling::WorkProfile> profile;  ///< Only if its device is observed.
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
