#include "core/queue/queue.hpp"

#include "base/error.hpp"
#include "core/buffer/mapping.hpp"
#include "core/queue/outcome.hpp"

namespace plait::detail {
namespace {

using State = Work::State;

// How long a thread spins for another's move, which is mostly less than a sleep would take.
constexpr std::chrono::microseconds kSpin(30);

// Calls the back end. Null if it does not throw.
template <class Call>
std::shared_ptr<Failure> attempt(DeviceState& device, const Call& call) {
  try {
    call();
    return nullptr;
  } catch (...) {
    auto failure = std::make_shared<Failure>(current_error("the back end"));
    device.note(failure->error);
    return failure;
  }
}

void count_in(Queue& queue, Work& work) {
  ++queue.waiting;
  ++work.device->backlog;
  work.device->backlog_staged += work.staged_bytes;
}

}  // namespace

QueueLock::~QueueLock() {
  flush();
  release();
}

void QueueLock::release() {
  using Watcher = Queue::Watcher;
  bool wake_watcher = false;
  if (!queue.frontier.empty() && queue.watcher != Watcher::alert) {
    if (queue.watcher == Watcher::unborn) start_thread("plait-watch", watch_fences);
    wake_watcher = queue.watcher != Watcher::dozing || queue.impatient();
    if (wake_watcher) queue.watcher = Watcher::alert;
  }
  const bool wake_sleepers = moved_ && queue.sleepers != 0;
  if (std::exchange(moved_, false))
    queue.changes.store(queue.changes + 1, std::memory_order_relaxed);
  if (spent_device_) ++queue.closers;
  lock_.unlock();
  if (wake_watcher) queue.watcher_needed.notify_one();
  if (wake_sleepers) queue.changed.notify_all();
  if (!spent_device_) return;
  spent_device_ = nullptr;
  --queue.closers;
}

void QueueLock::pause(Clock::time_point deadline) {
  if (has_deferred_actions() || moved_) {
    flush();
    return unlocked([] {});
  }
  const std::uint64_t seen = queue.changes;
  const auto moved = [&] { return queue.changes.load(std::memory_order_relaxed) != seen; };
  unlocked([&] { spin_until(kSpin, moved); });
  ++queue.sleepers;
  if (deadline == Clock::time_point::max()) {
    queue.changed.wait(lock_, moved);
  } else {
    queue.changed.wait_until(lock_, deadline, moved);
  }
  --queue.sleepers;
}

void QueueLock::rest(Queue::Watcher mode, Clock::duration time) {
  queue.watcher = mode;
  if (mode == Queue::Watcher::asleep) {
    queue.watcher_needed.wait(lock_);
  } else {
    queue.watcher_needed.wait_for(lock_, time);
  }
  queue.watcher = Queue::Watcher::alert;
}

void QueueLock::order(Work& before, Work& after, bool carries_failure) {
  if (before.retired()) {
    if (carries_failure && !after.failure) after.failure = before.failure;
    return;
  }
  if (!before.dependents.empty() && before.dependents.back().after == &after) {
    before.dependents.back().carries_failure |= carries_failure;
    return;
  }
  // A back end may read staging memory as early as when it is handed the batch.
  const bool chained = before.kind == Kind::batch && after.kind == Kind::batch &&
                       before.device == after.device && after.device->traits.orders_batches &&
                       after.role != Work::Role::copy_in;
  const bool blocks = !chained || !before.resources.fence;
  before.dependents.push_back({&after, chained, blocks, carries_failure});
  after.before.push_back(before.shared_from_this());
  ++after.unretired;
  after.blockers += blocks ? 1 : 0;
  after.stalls += before.stalled() ? 1 : 0;
}

void QueueLock::track(Work& work) {
  if (work.part == nullptr) return;
  for (const schedule::Usage& usage : work.part->summary) {
    Tracker& tracker = work.tracker(usage);
    tracker.for_conflicts(usage, [&](Work& before) { order(before, work); });
    if (work.role == Work::Role::user) tracker.supersede(usage);
    tracker.add(work, usage);
  }
}

void QueueLock::admit(const std::shared_ptr<Work>& work) {
  work->position = queue.unsettled.insert(queue.unsettled.end(), work);
  if (work->kind == Kind::gate) {
    work->shut = true;
    ++work->blockers;
    ++work->stalls;
  }
  if (!work->stalled()) count_in(queue, *work);
  if (work->kind == Kind::signal) {
    work->host_call()->event->signals.emplace(work->host_call()->value, work.get());
  }
  if (work->blockers == 0) start(*work);
  if (work->kind != Kind::gate) return;
  if (work->device->lost()) return open(*work, nullptr);
  if (work->part == nullptr) return;

  EventState& event = *work->host_call()->event;
  const std::uint64_t wanted = work->host_call()->value;
  if (auto failure = event.failure_for(wanted); failure || event.value >= wanted) {
    open(*work, failure);
  } else {
    event.gates.emplace(wanted, work.get());
  }
}

void QueueLock::open(Work& gate, const std::shared_ptr<Failure>& failure) {
  if (!std::exchange(gate.shut, false)) return;
  if (failure && !gate.failure)
    gate.failure = std::make_shared<Failure>(*failure, "so the event was not signalled");
  moved_ = true;
  for (std::vector<Work*> freed = {&gate}; !freed.empty();) {
    Work& work = *freed.back();
    freed.pop_back();
    if (--work.stalls != 0) continue;
    count_in(queue, work);
    for (const Work::Edge& edge : work.dependents) freed.push_back(edge.after);
  }
  unblock(gate);
}

// Once open, a gate fails as it starts.
void QueueLock::open_lost_gates() {
  for (const auto& gate : queue.unsettled) {
    if (!gate->shut || !gate->device->lost()) continue;
    if (const HostCall* wait = gate->host_call()) {
      auto own = wait->event->gates.lower_bound(wait->value);
      while (own->second != gate.get()) ++own;
      wait->event->gates.erase(own);
    }
    open(*gate, nullptr);
  }
}

void QueueLock::raise(EventState& event, std::uint64_t value) {
  if (value > event.value) event.value = value;
  event.failures.erase(event.failures.begin(), event.failures.upper_bound(value));
  open_gates(event, value);
}

void QueueLock::fail_event(EventState& event, std::uint64_t value,
                           std::shared_ptr<Failure> failure) {
  if (value > event.value) event.failures[value] = std::move(failure);
  open_gates(event, UINT64_MAX);
}

void QueueLock::open_gates(EventState& event, std::uint64_t up_to) {
  moved_ = true;
  std::vector<std::pair<Work*, std::shared_ptr<Failure>>> decided;
  for (auto at = event.gates.begin(); at != event.gates.end() && at->first <= up_to;) {
    auto failure = event.failure_for(at->first);
    if (!failure && event.value < at->first) {
      ++at;
      continue;
    }
    decided.emplace_back(at->second, std::move(failure));
    at = event.gates.erase(at);
  }
  for (const auto& [gate, failure] : decided) open(*gate, failure);
}

void QueueLock::unblock(Work& work) {
  if (--work.blockers == 0) start(work);
}

void QueueLock::start(Work& work) {
  --queue.waiting;
  work.state = State::launching;
  if (!work.failure && work.device->lost()) {
    work.failure = std::make_shared<Failure>(work.device->loss());
  }
  // Work that is chained behind running work learns of poison only when it retires.
  if (!work.failure && work.unretired == 0) work.failure = find_failed_input(work);
  if (work.failure ||
      (work.kind != Kind::batch && work.kind != Kind::step && work.kind != Kind::claim)) {
    end(work, nullptr);
  } else if (work.kind == Kind::claim) {
    work.state = State::running;
    moved_ = true;
  } else {
    launches_.push(work);
  }
}

void QueueLock::launch(Work& work) {
  if (work.kind == Kind::step) {
    work.state = State::running;
    return unlocked([&] {
      run_detached([&work] {
        auto failure = [&] {
          const profiling::Launching launching(work.profile.get());
          return run_step(*work.host_call());
        }();
        QueueLock().end(work, std::move(failure));
      });
    });
  }

  std::vector<std::shared_ptr<hal::Fence>> held;
  std::vector<hal::Fence*> after;
  for (const auto& before : work.before) {
    if (before->state != State::running) continue;
    after.push_back(held.emplace_back(before->resources.fence).get());
  }
  std::shared_ptr<hal::Fence> fence;
  std::shared_ptr<Failure> failure;
  bool notifies = false;
  unlocked([&] {
    failure = attempt(*work.device, [&] {
      work.device->check();
      {
        const profiling::Launching launching(work.profile.get());
        fence = work.device->backend->submit(work.batch, after);
      }
      if (!fence) fail(Errc::execution_failed, "the back end's submit returned no fence");
      notifies = fence->notify([own = work.shared_from_this()] {
        QueueLock lock;
        own->fence_spoke = true;
        lock.poll(*own, false);
      });
    });
    held.clear();
  });
  if (!fence) return end(work, std::move(failure));

  // Even if notify threw, the batch is running, and holds its memory until the fence is done.
  if (!work.failure) work.failure = std::move(failure);
  work.resources.fence = std::move(fence);
  work.state = State::running;
  work.polled = !notifies;
  moved_ = true;
  watch(work);
  for (Work::Edge& edge : work.dependents) {
    if (edge.chained && std::exchange(edge.blocks, false)) unblock(*edge.after);
  }
  if (work.fence_spoke) poll(work, false);
}

void QueueLock::watch(Work& work) {
  if (work.state != State::running || !work.polled || work.unretired != 0) return;
  work.frontier_index = queue.frontier.size();
  queue.frontier.push_back(&work);
}

bool QueueLock::poll(Work& work, bool block) {
  if (work.state != State::running || work.kind != Kind::batch) return false;
  const auto own = work.shared_from_this();
  auto device = work.device;
  auto fence = work.resources.fence;
  std::shared_ptr<Failure> failure;
  bool done = true;
  if (!block) ++queue.closers;  // Another thread may finish the work meanwhile, and exit.
  unlocked([&] {
    failure = attempt(*device, [&] { block ? fence->wait() : void(done = fence->done()); });
    fence = nullptr;
    device = nullptr;
    if (!block) --queue.closers;
  });
  if (done && work.state == State::running) end(work, std::move(failure));
  return done;
}

void QueueLock::end(Work& work, std::shared_ptr<Failure> failure) {
  if (work.state == State::running && work.polled && work.unretired == 0) {
    queue.frontier.back()->frontier_index = work.frontier_index;
    queue.frontier[work.frontier_index] = queue.frontier.back();
    queue.frontier.pop_back();
  }
  work.state = State::ended;
  if (!work.failure) work.failure = std::move(failure);
  if (work.unretired == 0) retire_soon(work);
}

// Retiring one may end many, so this loops where it would otherwise recurse.
void QueueLock::retire_soon(Work& work) {
  if (std::exchange(retiring_, true)) return ended_.push_back(&work);
  retire(work);
  while (!ended_.empty()) {
    Work& next = *ended_.back();
    ended_.pop_back();
    retire(next);
  }
  retiring_ = false;
}

void QueueLock::retire(Work& work) {
  record_outcome(work);
  if (work.profile) profiling::retire(work);
  if (queue.untracked == &work) {
    queue.untracked = nullptr;
  } else if (work.part != nullptr) {
    for (const schedule::Usage& usage : work.part->summary) work.tracker(usage).remove(work, usage);
  }
  work.state = State::retired;
  moved_ = true;
  --work.device->backlog;
  work.device->backlog_staged -= work.staged_bytes;
  if (!work.callbacks.empty() || !work.resumptions.empty()) --queue.listeners;
  if (work.resources.timeline && work.resources.timeline->last.get() == &work)
    work.resources.timeline->last = nullptr;
  clean_ups_.push(work);

  if (work.kind == Kind::signal) {
    EventState& event = *work.host_call()->event;
    const std::uint64_t value = work.host_call()->value;
    auto own = event.signals.lower_bound(value);
    while (own->second != &work) ++own;
    event.signals.erase(own);
    work.failure ? fail_event(event, value, work.failure) : raise(event, value);
  }
  for (const Work::Edge& edge : work.dependents) {
    Work& after = *edge.after;
    if (edge.carries_failure && !after.failure) after.failure = work.failure;
    if (--after.unretired == 0 && after.state == State::ended) retire_soon(after);
    watch(after);
    if (edge.blocks) unblock(after);
  }
  work.dependents.clear();
  work.before.clear();
}

void QueueLock::clean_up(Work& work) {
  Work::HeldResources resources = std::move(work.resources);
  auto callbacks = std::move(work.callbacks);
  work.part = nullptr;
  const bool has_callbacks = !callbacks.empty();
  unlocked([&] {
    const NoWaitScope scope("a destructor that Plait runs");
    resources.fence = nullptr;
    resources = {};
    if (!has_callbacks) return;
    run_detached([&work, callbacks = std::move(callbacks)]() mutable {
      for (auto& callback : callbacks)
        run_callback(std::exchange(callback, nullptr), work.failure.get());
      QueueLock().settle(work);
    });
  });
  if (!has_callbacks) settle(work);
}

void QueueLock::settle(Work& work) {
  work.state = State::settled;
  moved_ = true;
  spent_device_ = std::move(work.device);
  for (auto& resume : std::exchange(work.resumptions, {})) run_unbounded(std::move(resume));
  queue.unsettled.erase(work.position);
}

// Launches go first, since cleaning up may take long.
void QueueLock::flush() {
  while (has_deferred_actions())
    launches_.first != nullptr ? launch(launches_.pop()) : clean_up(clean_ups_.pop());
}

void QueueLock::search(std::vector<Work*> starts, const std::function<bool(Work&)>& visit) {
  const std::uint64_t mark = ++queue.searches;
  while (!starts.empty()) {
    Work& work = *starts.back();
    starts.pop_back();
    if (work.retired() || std::exchange(work.visited, mark) == mark || !visit(work)) continue;
    for (const auto& before : work.before) starts.push_back(before.get());
  }
}

}  // namespace plait::detail
