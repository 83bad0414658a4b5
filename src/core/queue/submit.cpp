// Turns a list into work, checks it against what is in flight, and gives it its place.
#include "core/queue/admission.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/buffer/mapping.hpp"
#include "core/checked/checked_batch.hpp"
#include "core/checked/checker.hpp"
#include "core/checked/poison.hpp"
#include "core/common/internal.hpp"
#include "core/lower/unified_copies.hpp"
#include "core/queue/submit.hpp"
#include "core/queue/waiting.hpp"
#include "core/rays/rays.hpp"

namespace plait::detail {
namespace {

using Works = std::vector<std::shared_ptr<Work>>;

class Admission {
 public:
  explicit Admission(SubmitRequest request)
      : request_(std::move(request)), device_(request_.recording->device()) {
    const Recording& recording = *request_.recording;
    if (!request_.plan) request_.plan = device_.plans.plan_for(recording);
    if (request_.deferred) add(Kind::gate).enqueuer = thread_serial();
    std::uint64_t replay = request_.replay;
    for (const Part& part : *request_.plan) {
      const bool has_unified_copies = recording.has_host_copies() && part.kind == Kind::batch;
      if (has_unified_copies) add_unified_copies(part, Work::Role::copy_in);
      add(request_.recording, request_.plan, part).batch.replay = replay != 0 ? replay++ : 0;
      if (has_unified_copies) add_unified_copies(part, Work::Role::copy_out);
    }
    const auto is_gate = [](const auto& work) { return work->kind == Kind::gate; };
    const bool ends_in_signal = !works_.empty() && works_.back()->kind == Kind::signal;
    const bool one_after_gates =
        !works_.empty() && std::all_of(works_.begin(), works_.end() - 1, is_gate);
    if (!ends_in_signal && !one_after_gates) add(Kind::marker);
    works_.back()->staged_bytes = request_.replay == 0 ? recording.staged_bytes() : 0;
    if (device_.checker != nullptr) count_checked_copies();
    if (device_.observed) profiling::prepare(works_);
  }

  SubmitResult run() {
    QueueLock lock;
    if (request_.wait_policy == WaitPolicy::any) apply_back_pressure(lock, device_);
    lock.catch_up();
    if (!acceptable(lock)) return {};
    if (request_.recording->has_structures()) admit_structures(*request_.recording, request_.what);

    const std::uint64_t submission = ++lock.queue.submissions;
    Work* gate = nullptr;
    std::size_t unjoined = 0;  // The first that no signal has waited for yet.
    Timeline* timeline = request_.timeline.get();
    const std::shared_ptr<Work> previous = timeline != nullptr ? timeline->last : nullptr;
    if (timeline != nullptr) timeline->last = works_.back();
    for (std::size_t at = 0; at < works_.size(); ++at) {
      Work& work = *works_[at];
      work.submission = submission;
      if (previous) QueueLock::order(*previous, work);
      if (gate != nullptr) QueueLock::order(*gate, work, true);
      if (work.kind == Kind::signal || work.kind == Kind::marker) {
        for (; unjoined < at; ++unjoined) QueueLock::order(*works_[unjoined], work, true);
      }
      if (device_.plans.forced && request_.obeys_forced_order) apply_forced_order(at);
      if (works_.size() == 1 && lock.queue.unsettled.empty()) {
        lock.queue.untracked = &work;
      } else {
        QueueLock::track(work);
      }
      lock.admit(works_[at]);
      if (work.kind == Kind::gate) gate = &work;
    }
    SubmitResult result = {works_.back(), request_.deferred ? works_[0] : nullptr,
                           works_.back()->stalled()};
    if (borrowed()) {
      for (const auto& work : works_) {
        if (work->kind == Kind::batch) await_launch(lock, *work);
      }
    }
    return result;
  }

 private:
  bool borrowed() const { return request_.timeline && request_.timeline->borrowed; }

  // Like staging memory, they would pile up with the lists in flight.
  void count_checked_copies() {
    for (const auto& work : works_) {
      if (work->kind != Kind::batch) continue;
      work->staged_bytes += CheckedBatch::copy_bytes(work->batch, *device_.checker);
    }
  }

  // In a forced order all work follows that before it, but never what waits at a shut gate, which
  // a later list may be the one to open.
  void apply_forced_order(std::size_t index) {
    Work& work = *works_[index];
    if (index != 0) QueueLock::order(*works_[index - 1], work);
    if (work.kind != Kind::batch && work.kind != Kind::step) return;
    if (const auto last = device_.last_in_forced_order.lock()) QueueLock::order(*last, work);
    if (!work.stalled()) device_.last_in_forced_order = works_[index];
  }

  Work& add(Kind kind) {
    Work& work = *works_.emplace_back(std::make_shared<Work>());
    work.kind = kind;
    work.device = device_.shared_from_this();
    work.resources.timeline = request_.timeline;
    work.stream = request_.timeline.get();
    return work;
  }

  Work& add(std::shared_ptr<const Recording> recording, std::shared_ptr<const Plan> plan,
            const Part& part) {
    Work& work = add(part.kind);
    work.part = &part;
    work.batch = recording->batch(part.graph);
    work.batch.stream = request_.timeline ? request_.timeline->native.get() : nullptr;
    work.resources.recording = std::move(recording);
    work.resources.plan = std::move(plan);
    if (part.kind != Kind::step) return work;
    for (const Use& use : work.host_call()->uses) {
      const DeviceState* owner = Internal::allocation(use.buffer).device.get();
      if (owner != &device_) work.peer = owner;
    }
    return work;
  }

  void add_unified_copies(const Part& part, Work::Role role) {
    const auto copies = unified_copies(*request_.recording, part, role == Work::Role::copy_in);
    if (copies->size() == 0) return;
    const auto plan = device_.plans.plan_for(*copies);
    add(copies, plan, plan->front()).role = role;
  }

  // The earlier work that the first `count` of the list's own would be ordered behind.
  std::vector<Work*> in_the_way(std::size_t count) const {
    std::vector<Work*> found;
    if (request_.timeline && request_.timeline->last)
      found.push_back(request_.timeline->last.get());
    for (const auto& work : std::span(works_).first(count)) {
      if (work->part == nullptr) continue;
      for (const schedule::Usage& usage : work->part->summary) {
        work->tracker(usage).for_conflicts(usage, [&](Work& before) { found.push_back(&before); });
      }
    }
    return found;
  }

  bool acceptable(QueueLock& lock) const {
    for (std::size_t at = 0; at < works_.size(); ++at) {
      if (lock.queue.mappings != 0) check_mappings(*works_[at]);
      if (works_[at]->kind == Kind::signal) check_signal(lock, at);
    }
    if (borrowed()) check_not_held(lock);
    if (request_.wait_policy == WaitPolicy::any) return true;
    const std::vector<Work*> others = in_the_way(works_.size());
    if (request_.wait_policy == WaitPolicy::will_wait) {
      check_may_wait(lock, others, request_.what, true);
      return true;
    }
    return request_.wait_policy == WaitPolicy::if_free
               ? others.empty()
               : std::none_of(others.begin(), others.end(), std::mem_fn(&Work::stalled));
  }

  void check_mappings(const Work& work) const {
    if (work.part == nullptr || work.role != Work::Role::user) return;
    for (const schedule::Usage& usage : work.part->summary) {
      for (const Mapped* mapped : work.tracker(usage).mappings) {
        if (!usage.conflicts_with(mapped->bytes, mapped->access)) continue;
        const Allocation& root = *work.resources.recording->slot(usage.space).allocation;
        fail(Errc::buffer_in_use, "{}: {} of {}, and {} is in the way; drop it first",
             request_.what, describe_conflict(work, root, *mapped), root.name(), describe(*mapped));
      }
    }
  }

  void check_signal(QueueLock& lock, std::size_t index) const {
    const HostCall& signal = *works_[index]->host_call();
    const EventState& event = *signal.event;
    const Work* coming = event.first_signal_for(signal.value);
    if (event.value >= signal.value || (coming != nullptr && !coming->stalled())) return;
    const auto check = [&](const Work& work) {
      const HostCall* gate = work.kind == Kind::gate ? work.host_call() : nullptr;
      if (gate == nullptr || gate->event != signal.event || gate->value != signal.value) return;
      fail(Errc::invalid_argument,
           "{}: the signal of value {} is ordered behind a wait for that value, so it would never "
           "be sent; submit it first, or from a list that does not conflict with the waiting one",
           request_.what, signal.value);
    };
    for (const auto& own : std::span(works_).first(index)) check(*own);
    if (!event.gates.contains(signal.value)) return;
    lock.search(in_the_way(index), [&](Work& work) {
      check(work);
      return work.stalled();
    });
  }

  void check_not_held(QueueLock& lock) const {
    const auto check = [&](const Work& work, bool shut) {
      if (!shut && work.kind != Kind::step) return;
      fail(Errc::unsupported,
           "{}: a list on a borrowed stream cannot be held, but this one would wait for {}",
           request_.what, shut ? "an event or a commit" : "a host step");
    };
    for (const auto& own : works_) {
      const HostCall* gate = own->host_call();
      check(*own, own->kind == Kind::gate && (gate == nullptr || gate->event->value < gate->value));
    }
    lock.search(in_the_way(works_.size()), [&](Work& work) {
      check(work, work.shut);
      return work.state == Work::State::held;
    });
  }

  static void await_launch(QueueLock& lock, const Work& work) {
    for (lock.flush(); work.state < Work::State::running;) lock.pause();
  }

  SubmitRequest request_;
  DeviceState& device_;
  Works works_;
};

}  // namespace

std::string describe_conflict(const Work& work, const Allocation& root, const Mapped& access) {
  const Recording& recording = *work.resources.recording;
  for (const schedule::Item& item : work.part->items) {
    for (const schedule::RangeAccess& accessed : recording.listing().accesses(item)) {
      if (recording.slot(accessed.space).allocation != &root ||
          !schedule::conflict(accessed.access, access.access) ||
          !overlap(accessed.bytes, access.bytes)) {
        continue;
      }
      return text("{} (command {} of its list) {} bytes {} to {}", recording.name(item.command),
                  recorded_index(recording.command(0), item.command),
                  accessed.access == Access::read ? "reads" : "writes", accessed.bytes.begin,
                  accessed.bytes.end());
    }
  }
  return "a list uses part";
}

SubmitResult submit(SubmitRequest request) {
  request.recording->device().check();
  if (Checker* checker = request.recording->device().checker;
      checker != nullptr && request.wait_policy == WaitPolicy::will_wait) {
    checker->open_lists.check_reads(request.what, *request.recording);
  }
  if (request.recording->has_implicit_reads()) {
    request.recording = with_implicit_reads(*request.recording);
    request.plan = nullptr;
    request.replay = 0;
  }
  return Admission(std::move(request)).run();
}

}  // namespace plait::detail
