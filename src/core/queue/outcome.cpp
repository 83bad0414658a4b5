#include "core/queue/outcome.hpp"

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"

namespace plait::detail {
namespace {

bool any_has_failed = false;  // Guarded by the queue's lock.

FailedBytes::Generation generation(const Work& work, const schedule::Usage& usage) {
  const Slot& slot = work.resources.recording->slot(usage.space);
  return {slot.generation, slot.scratch ? work.submission : 0};
}

// What the work's commands overwrite of the failed bytes in each space.
using Overwritten = std::map<std::uint32_t, FailedBytes::Ranges>;

// Has an empty entry for each space in which the work comes near failed bytes.
Overwritten spaces_with_failed_bytes(const Work& work) {
  Overwritten found;
  if (work.part == nullptr || work.role != Work::Role::user) return found;
  for (const schedule::Usage& usage : work.part->summary) {
    FailedBytes& failed = work.tracker(usage).failed_bytes;
    if (failed.empty()) continue;
    failed.forget_before(generation(work, usage));
    if (failed.find({usage.begin, usage.end - usage.begin})) found[usage.space];
  }
  return found;
}

FailedBytes& failed_bytes_in(const Work& work, std::uint32_t space) {
  return work.resources.recording->slot(space).allocation->tracker.failed_bytes;
}

// Goes through the commands in order, since one may overwrite what the next reads. It moves what
// they overwrite from the trackers to `overwritten`.
std::shared_ptr<Failure> first_failed_input(const Work& work, Overwritten& overwritten) {
  const Recording& recording = *work.resources.recording;
  for (const schedule::Item& item : work.part->items) {
    for (std::size_t at = item.first_access; at < item.first_access + item.access_count; ++at) {
      const schedule::RangeAccess& accessed = recording.listing().all_accesses[at];
      const auto removed = overwritten.find(accessed.space);
      if (removed == overwritten.end()) continue;
      FailedBytes& failed = failed_bytes_in(work, accessed.space);
      if (recording.overwrites(item.command, at)) {
        failed.remove(accessed.bytes, &removed->second);
      } else if (auto failure = failed.find(accessed.bytes)) {
        return std::make_shared<Failure>(*failure,
                                         "what that work was to write cannot be used until write, "
                                         "upload, fill or copy sets it anew");
      }
    }
  }
  return nullptr;
}

// If the work `has_run` and has no failed input, the bytes that it overwrote stop counting as
// failed.
std::shared_ptr<Failure> check_inputs(const Work& work, bool has_run) {
  Overwritten overwritten = spaces_with_failed_bytes(work);
  if (overwritten.empty()) return nullptr;
  auto failure = first_failed_input(work, overwritten);
  if (failure || !has_run) {
    for (auto& [space, ranges] : overwritten) failed_bytes_in(work, space).restore(ranges);
  }
  return failure;
}

void mark_failed_bytes(const Work& work, const schedule::Usage& usage) {
  for (const Access access : {Access::write, Access::accumulate}) {
    for (const schedule::Footprint& bytes : usage.of(access)) {
      work.tracker(usage).failed_bytes.add(bytes, generation(work, usage), work.failure);
    }
  }
}

}  // namespace

std::shared_ptr<Failure> find_failed_input(const Work& work) {
  return any_has_failed ? check_inputs(work, false) : nullptr;
}

void record_outcome(Work& work) {
  if (any_has_failed && !work.failure) work.failure = check_inputs(work, true);
  if (!work.failure) return;
  any_has_failed = true;
  // The loss of a device fails all its lists, and is said once.
  if (!work.device->lost() || work.device->unreported.empty()) work.failure->must_be_seen();
  work.device->unreported.add(work.failure);
  if (work.resources.timeline) work.resources.timeline->unreported.add(work.failure);
  if (work.part == nullptr || work.role != Work::Role::user) return;
  for (const schedule::Usage& usage : work.part->summary) mark_failed_bytes(work, usage);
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
