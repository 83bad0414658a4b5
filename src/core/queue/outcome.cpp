#include "core/queue/outcome.hpp"

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"

namespace plait::detail {
namespace {

using FailedBytesBySpace = std::map<std::uint32_t, FailedBytes>;

bool any_has_failed = false;  // Guarded by the queue's lock.

FailedBytes::Generation generation(const Work& work, const schedule::Usage& usage) {
  const Slot& slot = work.resources.recording->slot(usage.space);
  return {slot.generation, slot.scratch ? work.submission : 0};
}

FailedBytesBySpace failed_bytes_near(const Work& work) {
  FailedBytesBySpace found;
  if (!any_has_failed || work.part == nullptr || work.role != Work::Role::user) return found;
  for (const schedule::Usage& usage : work.part->summary) {
    FailedBytes& failed_bytes = work.tracker(usage).failed_bytes;
    if (failed_bytes.empty()) continue;
    failed_bytes.forget_before(generation(work, usage));
    if (failed_bytes.find({usage.begin, usage.end - usage.begin}))
      found.emplace(usage.space, failed_bytes);
  }
  return found;
}

// Goes through the commands in order, since one may overwrite what the next reads.
std::shared_ptr<Failure> replay(const Work& work, FailedBytesBySpace& failed_bytes) {
  if (failed_bytes.empty()) return nullptr;
  const Recording& recording = *work.resources.recording;
  for (const schedule::Item& item : work.part->items) {
    for (std::size_t at = item.first_access; at < item.first_access + item.access_count; ++at) {
      const schedule::RangeAccess& accessed = recording.listing().all_accesses[at];
      const auto own = failed_bytes.find(accessed.space);
      if (own == failed_bytes.end()) continue;
      if (recording.overwrites(item.command, at)) {
        own->second.remove(accessed.bytes);
      } else if (auto failure = own->second.find(accessed.bytes)) {
        return std::make_shared<Failure>(*failure,
                                         "what that work was to write cannot be used until write, "
                                         "upload, fill or copy sets it anew");
      }
    }
  }
  return nullptr;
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
  FailedBytesBySpace failed_bytes = failed_bytes_near(work);
  return replay(work, failed_bytes);
}

void record_outcome(Work& work) {
  if (!work.failure) {
    FailedBytesBySpace failed_bytes = failed_bytes_near(work);
    work.failure = replay(work, failed_bytes);
    if (work.failure) failed_bytes.clear();
    for (auto& [space, left] : failed_bytes) {
      work.resources.recording->slot(space).allocation->tracker.failed_bytes = std::move(left);
    }
  }
  if (!work.failure) return;
  any_has_failed = true;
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
