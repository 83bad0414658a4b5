// Turns a list into work, checks it against what is in flight, and gives it its place.
#include "core/admission.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/checked/checked_batch.hpp"
#include "core/checked/checker.hpp"
#include "core/checked/poison.hpp"
#include "core/internal.hpp"
#include "core/mapping.hpp"
#include "core/mirror.hpp"
#include "core/queue.hpp"
#include "core/rays/rays.hpp"
#include "core/waiting.hpp"

namespace plait::detail {
namespace {

using Works = std::vector<std::shared_ptr<Work>>;

class Admission {
 public:
  explicit Admission(Order order) : order_(std::move(order)), device_(order_.recording->device()) {
    const Recording& recording = *order_.recording;
    if (!order_.plan) order_.plan = device_.plans.plan_for(recording);
    if (order_.deferred) add(Kind::gate).enqueuer = thread_serial();
    std::uint64_t replay = order_.replay;
    for (const Part& part : *order_.plan) {
      const bool mirrored = recording.has_mirrors() && part.kind == Kind::batch;
      if (mirrored) add_mirror_copies(part, Work::Role::copy_in);
      add(order_.recording, order_.plan, part).batch.replay = replay != 0 ? replay++ : 0;
      if (mirrored) add_mirror_copies(part, Work::Role::copy_out);
    }
    const auto is_gate = [](const auto& work) { return work->kind == Kind::gate; };
    const bool ends_in_signal = !works_.empty() && works_.back()->kind == Kind::signal;
    const bool one_after_gates =
        !works_.empty() && std::all_of(works_.begin(), works_.end() - 1, is_gate);
    if (!ends_in_signal && !one_after_gates) add(Kind::marker);
    works_.back()->staged_bytes = order_.replay == 0 ? recording.staged_bytes() : 0;
    if (device_.checker != nullptr) count_checked_copies();
    if (device_.observed) profiling::prepare(works_);
  }

  Receipt run() {
    Turn turn;
    if (order_.patience == Patience::any) apply_back_pressure(turn, device_);
    turn.catch_up();
    if (!acceptable(turn)) return {};
    if (order_.recording->has_structures()) admit_structures(*order_.recording, order_.what);

    const std::uint64_t submission = ++turn.queue.submissions;
    Work* gate = nullptr;
    std::size_t unjoined = 0;  // The first that no signal has waited for yet.
    Timeline* timeline = order_.timeline.get();
    const std::shared_ptr<Work> previous = timeline != nullptr ? timeline->last : nullptr;
    if (timeline != nullptr) timeline->last = works_.back();
    for (std::size_t at = 0; at < works_.size(); ++at) {
      Work& work = *works_[at];
      work.submission = submission;
      if (previous) Turn::order(*previous, work);
      if (gate != nullptr) Turn::order(*gate, work, true);
      if (work.kind == Kind::signal || work.kind == Kind::marker) {
        for (; unjoined < at; ++unjoined) Turn::order(*works_[unjoined], work, true);
      }
      if (device_.plans.forced && order_.in_turn) take_turn(at);
      if (works_.size() == 1 && turn.queue.unsettled.empty()) {
        turn.queue.untracked = &work;
      } else {
        Turn::track(work);
      }
      turn.admit(works_[at]);
      if (work.kind == Kind::gate) gate = &work;
    }
    Receipt receipt = {works_.back(), order_.deferred ? works_[0] : nullptr,
                       works_.back()->stalled()};
    if (borrowed()) {
      for (const auto& work : works_) {
        if (work->kind == Kind::batch) await_launch(turn, *work);
      }
    }
    return receipt;
  }

 private:
  bool borrowed() const { return order_.timeline && order_.timeline->borrowed; }

  // Like staging memory, they would pile up with the lists in flight.
  void count_checked_copies() {
    for (const auto& work : works_) {
      if (work->kind != Kind::batch) continue;
      work->staged_bytes += CheckedBatch::copy_bytes(work->batch, *device_.checker);
    }
  }

  // In a forced order all work follows that before it, but never what waits at a shut gate, which
  // a later list may be the one to open.
  void take_turn(std::size_t index) {
    Work& work = *works_[index];
    if (index != 0) Turn::order(*works_[index - 1], work);
    if (work.kind != Kind::batch && work.kind != Kind::step) return;
    if (const auto last = device_.last_in_turn.lock()) Turn::order(*last, work);
    if (!work.stalled()) device_.last_in_turn = works_[index];
  }

  Work& add(Kind kind) {
    Work& work = *works_.emplace_back(std::make_shared<Work>());
    work.kind = kind;
    work.device = device_.shared_from_this();
    work.cargo.timeline = order_.timeline;
    work.stream = order_.timeline.get();
    return work;
  }

  Work& add(std::shared_ptr<const Recording> recording, std::shared_ptr<const Plan> plan,
            const Part& part) {
    Work& work = add(part.kind);
    work.part = &part;
    work.batch = recording->batch(part.graph);
    work.batch.stream = order_.timeline ? order_.timeline->native.get() : nullptr;
    work.cargo.recording = std::move(recording);
    work.cargo.plan = std::move(plan);
    if (part.kind != Kind::step) return work;
    for (const Use& use : work.callout()->uses) {
      const DeviceState* owner = Internal::allocation(use.buffer).device.get();
      if (owner != &device_) work.peer = owner;
    }
    return work;
  }

  void add_mirror_copies(const Part& part, Work::Role role) {
    const auto copies = mirror_copies(*order_.recording, part, role == Work::Role::copy_in);
    if (copies->size() == 0) return;
    const auto plan = device_.plans.plan_for(*copies);
    add(copies, plan, plan->front()).role = role;
  }

  // The earlier work that the first `count` of the list's own would be ordered behind.
  std::vector<Work*> in_the_way(std::size_t count) const {
    std::vector<Work*> found;
    if (order_.timeline && order_.timeline->last) found.push_back(order_.timeline->last.get());
    for (const auto& work : std::span(works_).first(count)) {
      if (work->part == nullptr) continue;
      for (const schedule::Usage& usage : work->part->summary) {
        work->tracker(usage).for_conflicts(usage, [&](Work& before) { found.push_back(&before); });
      }
    }
    return found;
  }

  bool acceptable(Turn& turn) const {
    for (std::size_t at = 0; at < works_.size(); ++at) {
      if (turn.queue.mappings != 0) check_mappings(*works_[at]);
      if (works_[at]->kind == Kind::signal) check_signal(turn, at);
    }
    if (borrowed()) check_not_held(turn);
    if (order_.patience == Patience::any) return true;
    const std::vector<Work*> others = in_the_way(works_.size());
    if (order_.patience == Patience::will_wait) {
      check_may_wait(turn, others, order_.what, true);
      return true;
    }
    return order_.patience == Patience::if_free
               ? others.empty()
               : std::none_of(others.begin(), others.end(), std::mem_fn(&Work::stalled));
  }

  void check_mappings(const Work& work) const {
    if (work.part == nullptr || work.role != Work::Role::user) return;
    for (const schedule::Usage& usage : work.part->summary) {
      for (const Mapped* mapped : work.tracker(usage).mappings) {
        if (!usage.conflicts_with(mapped->bytes, mapped->access)) continue;
        const Allocation& root = *work.cargo.recording->slot(usage.space).allocation;
        fail(Errc::buffer_in_use, "{}: {} of {}, and {} is in the way; drop it first", order_.what,
             describe_conflict(work, root, *mapped), root.name(), describe(*mapped));
      }
    }
  }

  void check_signal(Turn& turn, std::size_t index) const {
    const Callout& signal = *works_[index]->callout();
    const EventState& event = *signal.event;
    const Work* coming = event.first_signal_for(signal.value);
    if (event.value >= signal.value || (coming != nullptr && !coming->stalled())) return;
    const auto check = [&](const Work& work) {
      const Callout* gate = work.kind == Kind::gate ? work.callout() : nullptr;
      if (gate == nullptr || gate->event != signal.event || gate->value != signal.value) return;
      fail(Errc::invalid_argument,
           "{}: the signal of value {} is ordered behind a wait for that value, so it would never "
           "be sent; submit it first, or from a list that does not conflict with the waiting one",
           order_.what, signal.value);
    };
    for (const auto& own : std::span(works_).first(index)) check(*own);
    if (!event.gates.contains(signal.value)) return;
    turn.search(in_the_way(index), [&](Work& work) {
      check(work);
      return work.stalled();
    });
  }

  void check_not_held(Turn& turn) const {
    const auto check = [&](const Work& work, bool shut) {
      if (!shut && work.kind != Kind::step) return;
      fail(Errc::unsupported,
           "{}: a list on a borrowed stream cannot be held, but this one would wait for {}",
           order_.what, shut ? "an event or a commit" : "a host step");
    };
    for (const auto& own : works_) {
      const Callout* gate = own->callout();
      check(*own, own->kind == Kind::gate && (gate == nullptr || gate->event->value < gate->value));
    }
    turn.search(in_the_way(works_.size()), [&](Work& work) {
      check(work, work.shut);
      return work.state == Work::State::held;
    });
  }

  static void await_launch(Turn& turn, const Work& work) {
    for (turn.flush(); work.state < Work::State::running;) turn.pause();
  }

  Order order_;
  DeviceState& device_;
  Works works_;
};

}  // namespace

std::string describe_conflict(const Work& work, const Allocation& root, const Mapped& access) {
  const Recording& recording = *work.cargo.recording;
  for (const schedule::Item& item : work.part->items) {
    for (const schedule::Touch& touch : recording.listing().touches(item)) {
      if (recording.slot(touch.space).allocation != &root ||
          !schedule::conflict(touch.access, access.access) || !overlap(touch.bytes, access.bytes)) {
        continue;
      }
      return text("{} (command {} of its list) {} bytes {} to {}", recording.name(item.command),
                  recorded_index(recording.command(0), item.command),
                  touch.access == Access::read ? "reads" : "writes", touch.bytes.begin,
                  touch.bytes.end());
    }
  }
  return "a list uses part";
}

Receipt submit(Order order) {
  order.recording->device().check();
  if (Checker* checker = order.recording->device().checker;
      checker != nullptr && order.patience == Patience::will_wait) {
    checker->ledgers.check_reads(order.what, *order.recording);
  }
  if (order.recording->reaches()) {
    order.recording = with_reach(*order.recording);
    order.plan = nullptr;
    order.replay = 0;
  }
  return Admission(std::move(order)).run();
}

}  // namespace plait::detail
