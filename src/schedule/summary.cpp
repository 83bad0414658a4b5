#include "schedule/summary.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

namespace plait::schedule {
namespace {

constexpr std::size_t kSpareComparisons = 1 << 16;

bool any_overlap(std::span<const Footprint> a, std::span<const Footprint> b) {
  std::size_t budget = kSpareComparisons + 4 * (a.size() + b.size());
  while (!a.empty() && !b.empty()) {
    if (b[0].begin < a[0].begin) std::swap(a, b);
    for (const Footprint& other : b) {
      if (other.begin >= a[0].end()) break;
      if (--budget == 0 || overlap(a[0], other)) return true;
    }
    a = a.subspan(1);
  }
  return false;
}

// The accesses that are not empty, sorted. Most repeats are left out, which saves sorting them.
std::vector<RangeAccess> distinct_accesses(const Listing& listing) {
  constexpr std::size_t kPlacesPerItem = 32;
  std::vector<RangeAccess> accesses;
  std::vector<const RangeAccess*> latest(std::bit_ceil(
      std::min(listing.spaces * kAccesses.size(), listing.items.size() * kPlacesPerItem)));
  for (const Item& item : listing.items) {
    for (const RangeAccess& accessed : listing.accesses(item)) {
      const std::size_t place =
          accessed.space * kAccesses.size() + static_cast<int>(accessed.access);
      const RangeAccess*& before = latest[place & (latest.size() - 1)];
      if (accessed.bytes.empty() || (before != nullptr && *before == accessed)) continue;
      before = &accessed;
      accesses.push_back(accessed);
    }
  }
  std::sort(accesses.begin(), accesses.end(), [](const RangeAccess& a, const RangeAccess& b) {
    return std::tie(a.space, a.access, a.bytes.begin) < std::tie(b.space, b.access, b.bytes.begin);
  });
  return accesses;
}

// Grows `into` to take in `next`, which begins no earlier, if the result is exact.
bool merge(Footprint& into, const Footprint& next) {
  if (contains(into, next)) return true;
  if (into.rows != next.rows || into.pitch != next.pitch || next.begin > into.begin + into.run) {
    return false;
  }
  into.run = std::max(into.run, next.begin + next.run - into.begin);
  if (into.run >= into.pitch) into = {into.begin, into.end() - into.begin};
  return true;
}

}  // namespace

bool Usage::conflicts_with(const Usage& other) const {
  if (end <= other.begin || other.end <= begin) return false;
  for (const Access own : kAccesses) {
    for (const Access theirs : kAccesses) {
      if (conflict(own, theirs) && any_overlap(of(own), other.of(theirs))) return true;
    }
  }
  return false;
}

bool Usage::supersedes(const Usage& other) const {
  const auto written = of(Access::write);
  for (const auto& footprints : other.by_access) {
    for (const Footprint& bytes : footprints) {
      const auto after = std::partition_point(written.begin(), written.end(),
                                              [&](auto& own) { return own.begin <= bytes.begin; });
      if (after == written.begin() || !contains(*std::prev(after), bytes)) return false;
    }
  }
  return true;
}

Summary::Summary(const Listing& listing) {
  const std::vector<RangeAccess> accesses = distinct_accesses(listing);
  footprints_.reserve(accesses.size());  // The spans below point into it.
  for (const RangeAccess& accessed : accesses) {
    if (usages_.empty() || usages_.back().space != accessed.space) {
      usages_.push_back({accessed.space, accessed.bytes.begin, 0, {}});
    }
    Usage& usage = usages_.back();
    usage.begin = std::min(usage.begin, accessed.bytes.begin);
    usage.end = std::max(usage.end, accessed.bytes.end());
    auto& own = usage.by_access[static_cast<std::size_t>(accessed.access)];
    if (!own.empty() && merge(footprints_.back(), accessed.bytes)) continue;
    footprints_.push_back(accessed.bytes);
    own = std::span(footprints_).last(own.size() + 1);
  }
}

}  // namespace plait::schedule
