#include "core/queue/refusals.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "core/common/recorded_index.hpp"
#include "core/queue/waiting.hpp"

namespace plait::detail {
namespace {

using WorkSpan = std::span<const std::shared_ptr<Work>>;

// The earlier work that `works` would be ordered behind.
std::vector<Work*> in_the_way(QueueLock& lock, WorkSpan works, const SubmitRequest& request) {
  std::vector<Work*> found;
  if (request.timeline && request.timeline->last) found.push_back(request.timeline->last.get());
  for (const auto& work : works) {
    if (work->part == nullptr) continue;
    const JoinWorks join = lock.join_for(*work);
    for (const schedule::Usage& usage : work->part->summary) {
      work->tracker(usage).for_conflicts(usage, join,
                                         [&](Work& before) { found.push_back(&before); });
    }
  }
  return found;
}

void check_mappings(const Work& work, const char* what) {
  if (work.part == nullptr || work.role != Work::Role::user) return;
  for (const schedule::Usage& usage : work.part->summary) {
    const Allocation& root = work.root(usage);
    if (const Mapped* mapped = root.tracker.mappings.find_conflict(usage)) {
      fail(Errc::buffer_in_use, "{}: {} of {}, and {} is in the way; drop it first", what,
           describe_conflict(work, root, *mapped), root.name(), describe(*mapped));
    }
  }
}

// A signal follows all earlier parts of its list, so each signal's search goes on from the last.
void check_signals(QueueLock& lock, WorkSpan works, const SubmitRequest& request) {
  std::set<std::pair<const EventState*, std::uint64_t>> awaited;
  const auto note_wait = [&](const Work& work) {
    const HostCall* gate = work.kind == Kind::gate ? work.host_call() : nullptr;
    if (gate != nullptr) awaited.emplace(gate->event.get(), gate->value);
    return work.stalled();
  };
  lock.begin_search();
  std::size_t searched = 0;
  for (std::size_t at = 0; at < works.size(); ++at) {
    note_wait(*works[at]);
    if (works[at]->kind != Kind::signal) continue;
    const HostCall& signal = *works[at]->host_call();
    const EventState& event = *signal.event;
    const Work* coming = event.first_signal_for(signal.value);
    if (event.value >= signal.value || (coming != nullptr && !coming->stalled())) continue;
    if (event.gates.contains(signal.value)) {
      lock.search(in_the_way(lock, works.subspan(searched, at - searched), request), note_wait);
      searched = at;
    }
    if (!awaited.contains({&event, signal.value})) continue;
    fail(Errc::invalid_argument,
         "{}: the signal of value {} is ordered behind a wait for that value, so it would never "
         "be sent; submit it first, or from a list that does not conflict with the waiting one",
         request.what, signal.value);
  }
}

// The caller's own work on a borrowed stream follows at once, so the list must launch at once too.
void check_not_held(QueueLock& lock, WorkSpan works, const SubmitRequest& request) {
  const auto check = [&](const Work& work, bool shut) {
    if (!shut && work.kind != Kind::step) return;
    fail(Errc::unsupported,
         "{}: a list on a borrowed stream cannot be held, but this one would wait for {}",
         request.what, shut ? "an event or a commit" : "a host step");
  };
  for (const auto& own : works) {
    const HostCall* gate = own->host_call();
    check(*own, own->kind == Kind::gate && (gate == nullptr || gate->event->value < gate->value));
  }
  lock.begin_search();
  lock.search(in_the_way(lock, works, request), [&](Work& work) {
    check(work, work.shut);
    return work.state == Work::State::held;
  });
}

}  // namespace

bool is_acceptable(QueueLock& lock, WorkSpan works, const SubmitRequest& request) {
  bool signals = false;
  for (const auto& work : works) {
    if (lock.queue.mappings != 0) check_mappings(*work, request.what);
    signals |= work->kind == Kind::signal;
  }
  if (signals) check_signals(lock, works, request);
  if (request.timeline && request.timeline->borrowed) check_not_held(lock, works, request);
  if (request.wait_policy == WaitPolicy::any) return true;

  const std::vector<Work*> others = in_the_way(lock, works, request);
  if (request.wait_policy == WaitPolicy::will_wait) {
    check_may_wait(lock, others, request.what, true);
    return true;
  }
  return request.wait_policy == WaitPolicy::if_free ? others.empty()
                                                    : std::ranges::none_of(others, &Work::stalled);
}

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

}  // namespace plait::detail
