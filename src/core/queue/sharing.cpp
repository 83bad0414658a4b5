// The host waits three seconds for work behind a step that does not return, and then warns. That
// time is quartered whenever it runs out, and doubles again with each step that ends in time.
#include "core/queue/sharing.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include <plait/device.hpp>

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/queue/submit.hpp"
#include "core/queue/unqueued.hpp"
#include "core/queue/waiting.hpp"

namespace plait {
namespace detail {

/// The sharers of one allocation that ask for the same. Any of them stands for all, so a list costs
/// no more for a thousand exported rows than for one.
struct AlikeSharers {
  bool takes(const Sharer& other, std::uint64_t own_generation) const {
    return generation == own_generation && wishes.on_host == other.on_host &&
           wishes.streams == other.streams && wishes.current_streams == other.current_streams &&
           wishes.interrupted == other.interrupted;
  }
  void add(const std::shared_ptr<const Sharer>& sharer) {
    if (members.size() == members.capacity()) {
      std::erase_if(members, [](const auto& member) { return member.expired(); });
      members.reserve(2 * members.size());
    }
    members.push_back(sharer);
  }
  bool are_all_gone() {
    while (!members.empty() && members.back().expired()) members.pop_back();
    return members.empty();
  }

  Sharer wishes;
  std::uint64_t generation;  ///< Of the allocation, when it was shared.
  std::vector<std::weak_ptr<const Sharer>> members = {};
};

namespace {

// Rises whenever something is shared.
std::atomic<std::uint64_t> sharing_version = 0;

struct SharerLists {
  std::mutex mutex;  // Guards Allocation::sharers, and all AlikeSharers.
};

void forget_past_sharers(Allocation& allocation) {
  std::erase_if(allocation.sharers, [](const auto& alike) { return alike->are_all_gone(); });
  allocation.has_sharers = !allocation.sharers.empty();
}

// Null once all are gone.
std::shared_ptr<const Sharer> living_member_of(AlikeSharers& alike) {
  const std::lock_guard lock(process_wide<SharerLists>().mutex);
  while (!alike.are_all_gone()) {
    if (auto sharer = alike.members.back().lock()) return sharer;
  }
  return nullptr;
}

// A user's function may be slow, or may be waiting for the very thread that is about to wait for
// it. Nothing tells the two apart, so the wait is limited. The limit falls each time that it is
// reached, since a program that works that way does so in every round.
class HostWaitLimit {
 public:
  static Clock::duration limit() { return kLongest / (1 << halvings_.load()); }
  static void was_enough() { halvings_ = std::max(halvings_.load() - 1, 0); }
  static void ran_out(const Work& blocked) {
    if (halvings_ >= kMostHalvings) return;
    warn(text(
        "{} has run for {} ms, and may be waiting for this thread, which goes on. So work on "
        "shared memory is unfinished: wait for it before another library touches that memory{}",
        blocked.host_call() != nullptr ? blocked.host_call()->name : "a list",
        limit() / std::chrono::milliseconds(1),
        halvings_ + 2 >= kMostHalvings ? ". Later cases get no warning" : ""));
    halvings_ = std::min(halvings_.load() + 2, kMostHalvings);
  }

 private:
  static constexpr Clock::duration kLongest = std::chrono::seconds(3);
  static constexpr int kMostHalvings = 10;
  static inline std::atomic<int> halvings_ = 0;
};

bool runs_users_function(const Work& work) {
  if (work.part == nullptr) return false;
  if (work.state != Work::State::launching && work.state != Work::State::running) return false;
  // A device with streams calls a native command only while it launches the batch.
  const bool enqueued = work.kind == Kind::batch && work.state == Work::State::running &&
                        work.device->traits.info.backend != "cpu";
  return !enqueued && std::ranges::any_of(work.part->items, [&](const schedule::Item& item) {
    const HostCall* call = work.resources.recording->host_call(item.command);
    return call != nullptr && call->body && !call->between_devices;
  });
}

// The first that `wanted` gives for `work` or for work before it. Any amount of work can be behind
// a gate, so this looks at no more than back-pressure allows of the rest.
template <class Wanted>
Work* find_before(QueueLock& lock, Work& work, const Wanted& wanted) {
  std::size_t left = work.stalled() ? 256 : SIZE_MAX;
  Work* found = nullptr;
  lock.begin_search();
  for (std::vector<Work*> starts = {&work}; !starts.empty();) {
    lock.search(std::exchange(starts, {}), [&](Work& each) {
      if (found != nullptr || left == 0) return false;
      --left;
      found = wanted(each, starts);
      return true;
    });
  }
  return found;
}

// For stalled work: a signal that it waits for, and that will be sent without the host.
Work* signal_on_its_way(QueueLock& lock, Work& work) {
  return find_before(lock, work, [](const Work& each, std::vector<Work*>& also) -> Work* {
    const HostCall* gate = each.shut ? each.host_call() : nullptr;
    Work* signal = gate != nullptr ? gate->event->first_signal_for(gate->value) : nullptr;
    if (signal == nullptr || !signal->stalled()) return signal;
    also.push_back(signal);
    return nullptr;
  });
}

Work* users_function_before(QueueLock& lock, Work& work) {
  return find_before(lock, work, [](Work& each, const std::vector<Work*>& /*also*/) {
    return runs_users_function(each) ? &each : nullptr;
  });
}

enum class Waited : std::uint8_t { enough, held, gave_up };

Waited await_unless_held(Work& work, Work::State state, bool (*interrupted)()) {
  std::shared_ptr<Work> blocked;
  Clock::time_point blocked_since;
  while (work.state < state) {
    if (blocked_since != Clock::time_point() && interrupted != nullptr && interrupted()) {
      return Waited::gave_up;
    }
    QueueLock lock;
    Work* next = work.stalled() ? signal_on_its_way(lock, work) : &work;
    if (next == nullptr) return Waited::held;
    const auto awaited = next->shared_from_this();
    const auto slice = std::min<Clock::duration>(kInterruptInterval, HostWaitLimit::limit());
    if (await(lock, *next, next == &work ? state : Work::State::retired, deadline_after(slice))) {
      continue;
    }
    Work* function = users_function_before(lock, *next);
    if (function == nullptr || function != blocked.get()) {
      blocked = function != nullptr ? function->shared_from_this() : nullptr;
      blocked_since = Clock::now();
    }
    if (function == nullptr) continue;
    if (function->outlasted_a_wait) return Waited::gave_up;
    if (Clock::now() - blocked_since < HostWaitLimit::limit()) continue;
    function->outlasted_a_wait = true;
    HostWaitLimit::ran_out(*function);
    return Waited::gave_up;
  }
  if (blocked) HostWaitLimit::was_enough();
  return Waited::enough;
}

std::shared_ptr<Work> submit_turn(DeviceState& device, const std::shared_ptr<Timeline>& timeline,
                                  std::span<const std::shared_ptr<Work>> after) {
  static const auto& nothing = *new std::shared_ptr<const HostCall>([] {
    HostCall call;
    call.name = "another library's turn";
    call.body = std::make_shared<const std::function<void(void*, std::span<const Use>)>>(
        [](void* /*stream*/, std::span<const Use> /*uses*/) {});
    return seal(std::move(call));
  }());
  const auto list = RecordingPool::take(device);
  list->draft().begin(Kind::batch, hal::Op::native, 0);
  list->draft().host_call = nothing;
  list->append(list->draft());
  // It conflicts with nothing, so this policy declines nothing, and spares it back-pressure.
  return submit_once(
             list,
             {.timeline = timeline, .wait_policy = WaitPolicy::if_not_stalled, .after = after})
      .work;
}

}  // namespace

bool Sharers::are_touched_by(const Work& work) const {
  return work.part != nullptr &&
         std::ranges::any_of(work.part->summary, [&](const schedule::Usage& usage) {
           return std::ranges::binary_search(spaces, usage.space);
         });
}

std::shared_ptr<const Sharers> sharers_of(const Recording& list) {
  const std::uint64_t version = sharing_version.load(std::memory_order_acquire);
  if (list.unshared_at.load(std::memory_order_relaxed) == version) return nullptr;
  Sharers found;
  for (std::uint32_t index = 0, count = list.listing().spaces; index < count; ++index) {
    const Slot& slot = list.slot(index);
    Allocation& allocation = *slot.allocation;
    if (!allocation.has_sharers.load(std::memory_order_relaxed)) continue;
    const std::lock_guard lock(process_wide<SharerLists>().mutex);
    forget_past_sharers(allocation);
    for (const auto& alike : allocation.sharers) {
      if (alike->generation != slot.generation) continue;
      found.entries.push_back({alike, allocation.device});
      found.spaces.push_back(slot.space);
    }
  }
  if (found.entries.empty()) {
    list.unshared_at.store(version, std::memory_order_relaxed);
    return nullptr;
  }
  std::ranges::sort(found.spaces);
  return std::make_shared<const Sharers>(std::move(found));
}

Turns::Turns(const Sharers& sharers, const Timeline* own) {
  std::vector<std::pair<decltype(Sharer::current_streams), DeviceState*>> asked;
  for (const auto& [alike, device] : sharers.entries) {
    const auto sharer = living_member_of(*alike);
    if (!sharer) continue;
    alive_.push_back(sharer);
    on_host_ |= sharer->on_host;
    if (sharer->interrupted != nullptr) interrupted_ = sharer->interrupted;
    for (void* native : sharer->streams) add_stream(device, native, own);
    const auto question = std::pair(sharer->current_streams, device.get());
    if (question.first == nullptr || std::ranges::count(asked, question) != 0) continue;
    asked.emplace_back(question);
    for (void* native : question.first(Internal::make<Device>(device))) {
      add_stream(device, native, own);
    }
  }
}

void Turns::add_stream(const std::shared_ptr<DeviceState>& device, void* native,
                       const Timeline* own) {
  if (own != nullptr && own->borrowed && own->native->native() == native) return;
  for (const OtherStream& stream : streams_) {
    if (stream.device == device && stream.native == native) return;
  }
  streams_.push_back({device, native});
}

std::optional<void*> Turns::captured_stream(DeviceState& device) const {
  for (const OtherStream& stream : streams_) {
    if (stream.device.get() != &device || stream.native == every_stream()) continue;
    if (UnqueuedLists::of(device).is_capturing(stream.native)) return stream.native;
  }
  return {};
}

std::shared_ptr<Timeline> Turns::only_stream(const DeviceState& device) const {
  const bool is_alone = !on_host_ && streams_.size() == 1 && streams_[0].device.get() == &device &&
                        streams_[0].native != every_stream();
  return is_alone ? streams_[0].timeline() : nullptr;
}

std::vector<std::shared_ptr<Work>> Turns::take_before() const {
  std::vector<std::shared_ptr<Work>> turns;
  turns.reserve(streams_.size());
  for (const OtherStream& stream : streams_) {
    turns.push_back(submit_turn(*stream.device, stream.timeline(), {}));
  }
  return turns;
}

void Turns::take_after(std::span<const std::shared_ptr<Work>> works) const noexcept {
  using State = Work::State;
  if (!on_host_ && streams_.empty()) return;
  try {
    std::vector<std::shared_ptr<Work>> launched;
    bool may_wait = NoWaitScope::place() == nullptr;
    for (const auto& work : works) {
      const bool streams_can_wait = !on_host_ && work->kind == Kind::batch;
      if (may_wait) {
        const State state = streams_can_wait ? State::running : State::retired;
        may_wait = await_unless_held(*work, state, interrupted_) != Waited::gave_up;
      }
      const State state = work->state;
      if (streams_can_wait && state >= State::running && state < State::retired) {
        launched.push_back(work);
      }
    }
    if (launched.empty()) return;
    for (const OtherStream& stream : streams_) {
      submit_turn(*stream.device, stream.timeline(), launched);
    }
  } catch (...) {
    const Error error = current_error("it");
    if (error.code() == Errc::device_lost) return;
    warn(text("another library's stream could not be made to wait: {}", error.what()));
  }
}

void take_turns_after(std::span<const ReleasedWork> released) noexcept {
  try {
    Sharers all;
    std::set<const Sharers*> known;
    std::vector<std::shared_ptr<Work>> works;
    for (const auto& [work, sharers] : released) {
      works.push_back(work);
      if (!known.insert(sharers.get()).second) continue;
      all.entries.insert(all.entries.end(), sharers->entries.begin(), sharers->entries.end());
    }
    Turns(all, nullptr).take_after(works);
  } catch (...) {
    warn(text("another library could not be made to wait: {}", current_error("it").what()));
  }
}

}  // namespace detail

void share(const AnyBuffer& buffer, const std::shared_ptr<const Sharer>& sharer) {
  using namespace detail;
  Allocation& allocation = Internal::allocation(buffer);
  allocation.device->check();
  allocation.device->require_interop("sharing memory");
  if (!sharer) fail(Errc::invalid_argument, "share: the sharer is null");
  if (allocation.kind == Allocation::Kind::temporary) {
    fail(Errc::invalid_argument, "share: a temporary has no memory that could be shared");
  }
  const std::lock_guard lock(process_wide<SharerLists>().mutex);
  forget_past_sharers(allocation);
  auto& all = allocation.sharers;
  auto alike = std::ranges::find_if(
      all, [&](const auto& each) { return each->takes(*sharer, allocation.generation); });
  if (alike == all.end()) {
    alike = all.insert(
        alike, std::make_shared<AlikeSharers>(AlikeSharers{*sharer, allocation.generation}));
  }
  (*alike)->add(sharer);
  allocation.has_sharers = true;
  ++sharing_version;
}

}  // namespace plait
