#include "backends/vulkan/recording_cache.hpp"

namespace plait::vulkan {
namespace {

// A new plan overwrites the oldest recording once a shelf has this many. The room above that is for
// bursts of finished batches, whose command pools would be slow to make again.
constexpr std::size_t kOverwriteFrom = 32;

}  // namespace

std::unique_ptr<Recording> RecordingCache::Shelf::remove(std::size_t index) {
  auto recording = std::move(recordings[index]);
  recordings.erase(recordings.begin() + static_cast<std::ptrdiff_t>(index));
  steps -= recording->steps();
  table_bytes -= recording->table_bytes();
  return recording;
}

template <class Predicate>
std::unique_ptr<Recording> RecordingCache::Shelf::remove_latest(std::uint32_t family,
                                                                const Predicate& fits) {
  for (std::size_t index = recordings.size(); index-- > 0;) {
    if (recordings[index]->family() == family && fits(*recordings[index])) return remove(index);
  }
  return nullptr;
}

RecordingCache::RecordingCache(Workshop& workshop) : workshop_(workshop) {
  for (Shelf& shelf : shelves_) shelf.recordings.reserve(kMaxRecordings + 1);
}

std::unique_ptr<Recording> RecordingCache::take(const hal::Batch& batch, std::uint32_t family) {
  if (batch.replay != 0) {
    if (auto recording = take_replay(batch.replay, family)) return recording;
  }
  Plan plan(batch, workshop_.built_ins);
  auto recording = take_for(plan, family);
  if (!recording) recording = std::make_unique<Recording>(workshop_, family);
  if (recording->key() != plan.key) recording->record(batch, plan);
  recording->set_arguments(batch);
  return recording;
}

std::unique_ptr<Recording> RecordingCache::take_replay(std::uint64_t replay, std::uint32_t family) {
  const std::lock_guard lock(mutex_);
  for (Shelf& shelf : shelves_) {
    auto found =
        shelf.remove_latest(family, [&](const Recording& r) { return r.replay() == replay; });
    if (!found) continue;
    ++stats_.replayed;
    return found;
  }
  return nullptr;
}

std::unique_ptr<Recording> RecordingCache::take_for(const Plan& plan, std::uint32_t family) {
  const std::lock_guard lock(mutex_);
  Shelf& shelf = shelf_for(plan.size());
  auto found = shelf.remove_latest(family, [&](const Recording& r) { return r.key() == plan.key; });
  ++(found ? stats_.patched : stats_.recorded);
  if (found) return found;
  // Long lists fill a shelf sooner, and the oldest would be dropped to make room anyway.
  const bool full = shelf.steps + plan.size() > kMaxSteps;
  for (std::size_t index = 0; index + (full ? 1 : kOverwriteFrom) <= shelf.recordings.size();
       ++index) {
    if (shelf.recordings[index]->family() == family) return shelf.remove(index);
  }
  return nullptr;
}

void RecordingCache::put_back(std::unique_ptr<Recording> recording) {
  std::vector<std::unique_ptr<Recording>> dropped;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  Shelf& shelf = shelf_for(recording->steps());
  shelf.steps += recording->steps();
  shelf.table_bytes += recording->table_bytes();
  shelf.recordings.push_back(std::move(recording));
  while (shelf.recordings.size() > kMaxRecordings ||
         (shelf.recordings.size() > 1 &&
          (shelf.steps > kMaxSteps || shelf.table_bytes > kMaxTableBytes))) {
    dropped.push_back(shelf.remove(0));
  }
}

RecordingCache::Stats RecordingCache::stats() {
  const std::lock_guard lock(mutex_);
  stats_.idle = shelves_[0].recordings.size() + shelves_[1].recordings.size();
  return stats_;
}

}  // namespace plait::vulkan
