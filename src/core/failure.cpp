#include "core/failure.hpp"

#include <algorithm>

namespace plait::detail {
namespace {

constexpr std::size_t kMostUnseen = 64;
constexpr std::uint64_t kMostRows = 1 << 20;

}  // namespace

void Unseen::add(const std::shared_ptr<Failure>& failure) {
  std::erase_if(failures_, [](const auto& old) { return old->seen.load(); });
  if (failures_.size() < kMostUnseen &&
      std::count(failures_.begin(), failures_.end(), failure) == 0) {
    failures_.push_back(failure);
  }
}

void Unseen::raise_oldest() {
  for (const auto& failure : failures_) {
    if (!failure->seen) failure->raise();
  }
  failures_.clear();
}

void Poison::add(const schedule::Footprint& bytes, std::uint64_t generation,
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

void Poison::remove(const schedule::Footprint& bytes) {
  if (bytes.empty()) return;
  if (bytes.rows > kMostRows) return remove(bytes.begin, bytes.end());
  for (std::uint64_t row = 0; row < bytes.rows && !empty(); ++row) {
    remove(bytes.begin + row * bytes.pitch, bytes.begin + row * bytes.pitch + bytes.run);
  }
}

void Poison::remove(std::uint64_t begin, std::uint64_t end) {
  for (const std::uint64_t cut : {begin, end}) {
    const auto after = ranges_.lower_bound(cut);
    if (after == ranges_.begin()) continue;
    Range& before = std::prev(after)->second;
    if (before.end > cut) ranges_[cut] = {std::exchange(before.end, cut), before.failure};
  }
  ranges_.erase(ranges_.lower_bound(begin), ranges_.lower_bound(end));
}

void Poison::forget_before(std::uint64_t generation) {
  if (generation <= generation_) return;
  ranges_.clear();
  generation_ = generation;
}

std::shared_ptr<Failure> Poison::find(const schedule::Footprint& bytes) const {
  auto at = ranges_.upper_bound(bytes.begin);
  if (at != ranges_.begin()) --at;
  for (; at != ranges_.end() && at->first < bytes.end(); ++at) {
    if (overlap(bytes, {at->first, at->second.end - at->first})) return at->second.failure;
  }
  return nullptr;
}

}  // namespace plait::detail
