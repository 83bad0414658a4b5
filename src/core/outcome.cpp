#include "core/outcome.hpp"

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"

namespace plait::detail {
namespace {

using PoisonBySpace = std::map<std::uint32_t, Poison>;

bool any_has_failed = false;  // Guarded by the queue's lock.

Poison::Generation generation(const Work& work, const schedule::Usage& usage) {
  const Slot& slot = work.cargo.recording->slot(usage.space);
  return {slot.generation, slot.scratch ? work.submission : 0};
}

PoisonBySpace poison_in_reach(const Work& work) {
  PoisonBySpace found;
  if (!any_has_failed || work.part == nullptr || work.role != Work::Role::user) return found;
  for (const schedule::Usage& usage : work.part->summary) {
    Poison& poison = work.tracker(usage).poison;
    if (poison.empty()) continue;
    poison.forget_before(generation(work, usage));
    if (poison.find({usage.begin, usage.end - usage.begin})) found.emplace(usage.space, poison);
  }
  return found;
}

// Goes through the commands in order, since one may overwrite what the next reads.
std::shared_ptr<Failure> replay(const Work& work, PoisonBySpace& poison) {
  if (poison.empty()) return nullptr;
  const Recording& recording = *work.cargo.recording;
  for (const schedule::Item& item : work.part->items) {
    for (std::size_t at = item.first_touch; at < item.first_touch + item.touch_count; ++at) {
      const schedule::Touch& touch = recording.listing().all_touches[at];
      const auto own = poison.find(touch.space);
      if (own == poison.end()) continue;
      if (recording.overwrites(item.command, at)) {
        own->second.remove(touch.bytes);
      } else if (auto failure = own->second.find(touch.bytes)) {
        return std::make_shared<Failure>(*failure,
                                         "what that work was to write cannot be used until write, "
                                         "upload, fill or copy sets it anew");
      }
    }
  }
  return nullptr;
}

void spread_poison(const Work& work, const schedule::Usage& usage) {
  for (const Access access : {Access::write, Access::accumulate}) {
    for (const schedule::Footprint& bytes : usage.of(access)) {
      work.tracker(usage).poison.add(bytes, generation(work, usage), work.failure);
    }
  }
}

}  // namespace

std::shared_ptr<Failure> find_poison(const Work& work) {
  PoisonBySpace poison = poison_in_reach(work);
  return replay(work, poison);
}

void record_outcome(Work& work) {
  if (!work.failure) {
    PoisonBySpace poison = poison_in_reach(work);
    work.failure = replay(work, poison);
    if (work.failure) poison.clear();
    for (auto& [space, left] : poison) {
      work.cargo.recording->slot(space).allocation->tracker.poison = std::move(left);
    }
  }
  if (!work.failure) return;
  any_has_failed = true;
  work.device->unseen.add(work.failure);
  if (work.cargo.timeline) work.cargo.timeline->unseen.add(work.failure);
  if (work.part == nullptr || work.role != Work::Role::user) return;
  for (const schedule::Usage& usage : work.part->summary) spread_poison(work, usage);
}

void run_callback(const std::function<void(const Error*)>& callback, Failure* failure) noexcept {
  const NoWaitScope scope("a callback");
  if (failure != nullptr) failure->see();
  try {
    callback(failure != nullptr ? &failure->error : nullptr);
  } catch (...) {
    std::fprintf(stderr, "plait: in a callback: %s\n", current_error("it").what());
  }
}

}  // namespace plait::detail
