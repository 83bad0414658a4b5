#include "core/queue/queue.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/loops/runner.hpp"
#include "core/queue/outcome.hpp"
#include "core/queue/reports.hpp"

namespace plait::detail {
namespace {

using State = Work::State;

// How many launches of later submissions a thread takes on before it passes the rest to another.
constexpr int kMostLaterLaunches = 4;
constexpr std::size_t kMostSparePlaces = 64;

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

// Call it when the work stops being stalled, or is admitted without being so.
void enter_backlog(Queue& queue, Work& work) {
  ++queue.waiting;
  ++work.device->backlog.entered.works;
  work.device->backlog.entered.staged_bytes += work.staged_bytes;
}

class ObservedLaunch {
 public:
  explicit ObservedLaunch(const Work& work) : observer_(work.observer.get()) {
    if (observer_ != nullptr) observer_->launch_begins();
  }
  ObservedLaunch(const ObservedLaunch&) = delete;
  ObservedLaunch& operator=(const ObservedLaunch&) = delete;
  ~ObservedLaunch() {
    if (observer_ != nullptr) observer_->launch_ends();
  }

 private:
  WorkObserver* observer_;
};

// Null if it succeeds.
std::shared_ptr<Failure> run_step(const Work& work) {
  const ObservedLaunch observed(work);
  const NoWaitScope scope("a host step");
  const HostCall& step = *work.host_call();
  try {
    (*step.body)(nullptr, step.uses);
    return nullptr;
  } catch (...) {
    return std::make_shared<Failure>(current_error(step.name));
  }
}

}  // namespace

QueueLock::~QueueLock() {
  if (has_deferred_actions()) flush();
  release();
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
  // A copy of unified memory is never chained: a back end may read the host's side as soon as it is
  // handed the batch.
  const bool chained = before.kind == Kind::batch && after.kind == Kind::batch &&
                       before.device == after.device && after.device->traits.orders_batches &&
                       after.role != Work::Role::copy_in;
  const bool blocks = !chained || !before.resources.fence || before.has_own_fence;
  before.dependents.push_back({&after, chained, blocks, carries_failure});
  after.before.push_back(before.shared_from_this());
  ++after.unretired;
  after.blockers += blocks ? 1 : 0;
  after.stalls += before.stalled() ? 1 : 0;
}

JoinWorks QueueLock::join_for(const Work& user) {
  return
      [this, device = user.device.get()](std::span<const std::uint64_t> members) -> std::uint64_t {
        const auto is_stalled = [](std::uint64_t id) { return pointer_at<Work>(id)->stalled(); };
        if (!std::ranges::all_of(members, is_stalled)) return 0;
        const auto join = std::make_shared<Work>();
        join->device = device->shared_from_this();
        for (const std::uint64_t id : members) order(*pointer_at<Work>(id), *join);
        admit(join);
        return address_of(join.get());
      };
}

void QueueLock::track(Work& work) {
  if (work.part == nullptr) return;
  const JoinWorks join = join_for(work);
  for (const schedule::Usage& usage : work.part->summary) {
    Tracker& tracker = work.tracker(usage);
    tracker.for_conflicts(usage, join, [&](Work& before) { order(before, work); });
    if (work.role == Work::Role::user) tracker.supersede(usage);
    tracker.add(work, usage);
  }
}

void QueueLock::admit(const std::shared_ptr<Work>& work) {
  if (queue.spare_places.empty()) queue.spare_places.emplace_back();
  work->position = queue.spare_places.begin();
  queue.unsettled.splice(queue.unsettled.end(), queue.spare_places, work->position);
  *work->position = work;
  if (work->kind == Kind::gate) {
    work->shut = true;
    ++work->blockers;
    ++work->stalls;
  }
  if (!work->stalled()) enter_backlog(queue, *work);
  if (work->kind == Kind::signal) {
    work->event_entry =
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
    work->event_entry = event.gates.emplace(wanted, work.get());
  }
}

void QueueLock::open(Work& gate, const std::shared_ptr<Failure>& failure) {
  if (!std::exchange(gate.shut, false)) return;
  if (failure && !gate.failure)
    gate.failure = std::make_shared<Failure>(*failure, "so the event was not signalled");
  advanced_ = true;
  for (std::vector<Work*> freed = {&gate}; !freed.empty();) {
    Work& work = *freed.back();
    freed.pop_back();
    if (--work.stalls != 0) continue;
    enter_backlog(queue, work);
    if (released != nullptr && work.resources.sharers) {
      released->push_back({work.shared_from_this(), work.resources.sharers});
    }
    for (const Work::Edge& edge : work.dependents) freed.push_back(edge.after);
  }
  unblock(gate);
}

// Opening such a gate starts it, and start() fails all work of a lost device. That failure then
// reaches the rest of the gate's list.
void QueueLock::open_lost_gates() {
  for (const auto& gate : queue.unsettled) {
    if (!gate->shut || !gate->device->lost()) continue;
    if (const HostCall* wait = gate->host_call()) wait->event->gates.erase(gate->event_entry);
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
  open_gates(event, value);
}

void QueueLock::open_gates(EventState& event, std::uint64_t up_to) {
  advanced_ = true;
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
  // Work that is chained behind running work learns of failed inputs only when it retires.
  if (!work.failure && work.unretired == 0) work.failure = find_failed_input(work);
  if (work.failure ||
      (work.kind != Kind::batch && work.kind != Kind::step && work.kind != Kind::claim)) {
    end(work, nullptr);
  } else if (work.kind == Kind::claim) {
    work.state = State::running;
    advanced_ = true;
  } else {
    launches_.push(work);
  }
}

void QueueLock::launch(Work& work) {
  if (work.kind == Kind::step) {
    work.state = State::running;
    return unlocked([&] {
      run_detached([&work] {
        auto failure = run_step(work);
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
  bool has_own_fence = false;
  unlocked([&] {
    failure = attempt(*work.device, [&] {
      work.device->check();
      {
        const ObservedLaunch observed(work);
        if (work.batch.graph->bodies.empty()) {
          fence = work.device->backend->submit(work.batch, after);
        } else {
          fence = work.device->loops->submit(work.batch, held, has_own_fence);
        }
      }
      if (!fence) fail(Errc::execution_failed, "the back end's submit returned no fence");
      work.kept_for_fence = work.shared_from_this();
      notifies = fence->notify([&work] {
        const std::shared_ptr<Work> kept = std::move(work.kept_for_fence);
        QueueLock lock;
        work.fence_notified = true;
        lock.poll(work, false);
      });
    });
    if (!notifies) work.kept_for_fence = nullptr;
    held.clear();
  });
  if (!fence) return end(work, std::move(failure));

  // Even if notify threw, the batch is running, and holds its memory until the fence is done.
  if (!work.failure) work.failure = std::move(failure);
  work.resources.fence = std::move(fence);
  work.state = State::running;
  work.polled = !notifies;
  work.has_own_fence = has_own_fence;
  advanced_ = true;
  watch(work);
  for (Work::Edge& edge : work.dependents) {
    if (edge.chained && !has_own_fence && std::exchange(edge.blocks, false)) unblock(*edge.after);
  }
  if (work.fence_notified) poll(work, false);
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
  if (done && work.state == State::running) {
    if (!failure && work.resources.reports) failure = read_report(work);
    end(work, std::move(failure));
  }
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

// Retiring one work may let a long chain of others retire, so this loops where it would otherwise
// recurse.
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
  if (work.observer) work.observer->retires(work);
  if (queue.untracked == &work) {
    queue.untracked = nullptr;
  } else if (work.part != nullptr) {
    for (const schedule::Usage& usage : work.part->summary) work.tracker(usage).remove(work, usage);
  }
  work.state = State::retired;
  advanced_ = true;
  ++work.device->backlog.retired.works;
  work.device->backlog.retired.staged_bytes += work.staged_bytes;
  if (!work.callbacks.empty() || !work.resumptions.empty()) --queue.listeners;
  if (work.resources.timeline && work.resources.timeline->last.get() == &work)
    work.resources.timeline->last = nullptr;
  clean_ups_.push(work);

  if (work.kind == Kind::signal) {
    EventState& event = *work.host_call()->event;
    const std::uint64_t value = work.host_call()->value;
    event.signals.erase(work.event_entry);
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
  advanced_ = true;
  spent_device_ = std::move(work.device);
  for (auto& resume : std::exchange(work.resumptions, {})) run_unbounded(std::move(resume));
  queue.spare_places.splice(queue.spare_places.begin(), queue.unsettled, work.position);
  queue.spare_places.front() = nullptr;  // This may destroy the work.
  if (queue.spare_places.size() > kMostSparePlaces) queue.spare_places.pop_front();
}

// Launches go first, since cleaning up may take long.
void QueueLock::do_deferred_action() {
  launches_.first != nullptr ? launch(launches_.pop()) : clean_up(clean_ups_.pop());
}

// Launching one batch frees those that other threads have chained behind it meanwhile. A thread
// that launched all of them would never return while the others keep submitting.
void QueueLock::flush() {
  const std::uint64_t latest = queue.submissions;
  for (int later = 0; has_deferred_actions();) {
    const Work* next = launches_.first;
    if (next != nullptr && next->submission > latest && ++later > kMostLaterLaunches) {
      hand_off_launches();
    } else {
      do_deferred_action();
    }
  }
}

void QueueLock::search(std::vector<Work*> starts, const std::function<bool(Work&)>& visit) const {
  const std::uint64_t mark = queue.searches;
  while (!starts.empty()) {
    Work& work = *starts.back();
    starts.pop_back();
    if (work.retired() || std::exchange(work.visited, mark) == mark || !visit(work)) continue;
    for (const auto& before : work.before) starts.push_back(before.get());
  }
}

}  // namespace plait::detail
