#include "core/common/failure.hpp"

#include <algorithm>
#include <mutex>

#include "base/error.hpp"
#include "core/common/settings.hpp"
#include "os/threads.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kMostUnreported = 64;
constexpr std::uint64_t kMostRows = 1 << 16;

}  // namespace

Failure::Failure(const Failure& earlier, const char* why)
    : error(earlier.error.code(), text("{}; {}", earlier.cause_->error.what(), why)),
      cause_(earlier.cause_),
      number_(++cause_->count) {}

void Failure::see() {
  std::uint64_t seen = cause_->seen;
  while (seen < number_ && !cause_->seen.compare_exchange_weak(seen, number_)) {
  }
}

// The causes that must be seen, oldest first. A forked child starts with none.
struct Failure::Watched {
  std::mutex mutex;
  std::map<std::uint64_t, const Cause*> causes;
};

void Failure::must_be_seen() {
  static std::atomic<std::uint64_t> keys = 0;
  Watched& watched = process_wide<Watched>();
  const std::lock_guard lock(watched.mutex);
  if (cause_->watch_key == 0) watched.causes[cause_->watch_key = ++keys] = cause_.get();
}

void Failure::warn_of_unseen() {
  Watched& watched = process_wide<Watched>();
  const std::lock_guard lock(watched.mutex);
  for (const auto& [key, cause] : std::exchange(watched.causes, {})) cause->warn_if_unseen();
}

Failure::Cause::~Cause() {
  if (watch_key == 0) return;
  Watched& watched = process_wide<Watched>();
  const std::lock_guard lock(watched.mutex);
  if (watched.causes.erase(watch_key) != 0) warn_if_unseen();
}

void Failure::Cause::warn_if_unseen() const {
  if (seen != 0) return;
  warn(text("a list failed with {}, and nobody waited for it: {}", to_string(error.code()),
            error.what()));
}

void UnreportedFailures::add(const std::shared_ptr<Failure>& failure) {
  std::erase_if(failures_, [&](const auto& old) { return old->seen() || old == failure; });
  if (failures_.size() < kMostUnreported) failures_.push_back(failure);
}

void UnreportedFailures::raise_oldest() {
  std::erase_if(failures_, [](const auto& old) { return old->seen(); });
  const auto unreported = std::exchange(failures_, {});
  for (const auto& failure : unreported) failure->see();
  if (!unreported.empty()) unreported.front()->raise();
}

void FailedBytes::add(const schedule::Footprint& bytes, Generation generation,
                      const std::shared_ptr<Failure>& failure) {
  forget_before(generation);
  if (generation < generation_) return;
  const bool by_rows = bytes.rows <= kMostRows;
  for (std::uint64_t row = 0; row < (by_rows ? bytes.rows : 1); ++row) {
    const std::uint64_t begin = bytes.begin + row * bytes.pitch;
    const std::uint64_t end = by_rows ? begin + bytes.run : bytes.end();
    remove(begin, end);
    ranges_[begin] = {end, failure};
  }
}

void FailedBytes::remove(const schedule::Footprint& bytes, Ranges* removed) {
  if (bytes.empty()) return;
  if (bytes.rows > kMostRows) return remove(bytes.begin, bytes.end(), removed);
  for (std::uint64_t row = 0; row < bytes.rows && !empty(); ++row) {
    remove(bytes.begin + row * bytes.pitch, bytes.begin + row * bytes.pitch + bytes.run, removed);
  }
}

void FailedBytes::remove(std::uint64_t begin, std::uint64_t end, Ranges* removed) {
  for (const std::uint64_t cut : {begin, end}) {
    const auto after = ranges_.lower_bound(cut);
    if (after == ranges_.begin()) continue;
    Range& before = std::prev(after)->second;
    if (before.end > cut) ranges_[cut] = {std::exchange(before.end, cut), before.failure};
  }
  for (auto at = ranges_.lower_bound(begin); at != ranges_.end() && at->first < end;) {
    auto range = ranges_.extract(at++);
    if (removed != nullptr) removed->insert(std::move(range));
  }
}

void FailedBytes::forget_before(Generation generation) {
  if (generation <= generation_) return;
  ranges_.clear();
  generation_ = generation;
}

std::shared_ptr<Failure> FailedBytes::find(const schedule::Footprint& bytes) const {
  auto at = ranges_.upper_bound(bytes.begin);
  if (at != ranges_.begin()) --at;
  for (; at != ranges_.end() && at->first < bytes.end(); ++at) {
    if (overlap(bytes, {at->first, at->second.end - at->first})) return at->second.failure;
  }
  return nullptr;
}

}  // namespace plait::detail
