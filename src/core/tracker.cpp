#include "core/tracker.hpp"

#include <bit>
#include <tuple>

#include "base/math.hpp"

namespace plait::detail {

bool UseIndex::Key::operator<(const Key& other) const {
  const auto rank = [](const Key& key) {
    return std::tuple(key.magnitude, key.begin, address_of(key.entry.work),
                      address_of(key.entry.usage));
  };
  return rank(*this) < rank(other);
}

UseIndex::Key UseIndex::key_of(Entry entry) {
  const schedule::Usage& usage = *entry.usage;
  return {static_cast<int>(std::bit_width(usage.end - usage.begin)), usage.begin, entry};
}

void UseIndex::add_sorted(Entry entry) { sorted_.insert(key_of(entry)); }

std::vector<UseIndex::Entry> UseIndex::sorted_near(const schedule::Usage& usage) const {
  std::vector<Entry> found;
  for (auto at = sorted_.begin(); at != sorted_.end();) {
    const int magnitude = at->magnitude;
    const std::uint64_t reach = std::min(usage.begin, std::uint64_t{1} << magnitude);
    at = sorted_.lower_bound({magnitude, usage.begin - reach, {}});
    for (; at != sorted_.end() && at->magnitude == magnitude && at->begin < usage.end; ++at) {
      found.push_back(at->entry);
    }
    at = sorted_.lower_bound({magnitude + 1, 0, {}});
  }
  return found;
}

void UseIndex::remove_superseded(const schedule::Usage& by) {
  std::erase_if(few_, [&](const Entry& entry) { return by.supersedes(*entry.usage); });
  for (const Entry& entry : sorted_near(by)) {
    if (by.supersedes(*entry.usage)) sorted_.erase(key_of(entry));
  }
}

}  // namespace plait::detail
