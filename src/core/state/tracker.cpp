#include "core/state/tracker.hpp"

#include <bit>
#include <tuple>

#include "base/math.hpp"

namespace plait::detail {
namespace {

// How many columns hold it, from that of its first byte, in rows of `pitch` bytes. At least `pitch`
// if it may be in any.
std::uint64_t width_in(const schedule::Usage& usage, std::uint64_t pitch) {
  std::uint64_t width = 0;
  for (const auto& footprints : usage.by_access) {
    for (const schedule::Footprint& bytes : footprints) {
      if (!bytes.dense() && bytes.pitch % pitch != 0) return pitch;
      width = std::max(width, (bytes.begin - usage.begin) % pitch + bytes.run);
    }
  }
  return width;
}

// Of its first footprint that has rows, or zero.
std::uint64_t pitch_of(const schedule::Usage& usage) {
  for (const auto& footprints : usage.by_access) {
    for (const schedule::Footprint& bytes : footprints) {
      if (!bytes.dense()) return bytes.pitch;
    }
  }
  return 0;
}

}  // namespace

bool UseIndex::Key::operator<(const Key& other) const {
  const auto rank = [](const Key& key) {
    return std::tuple(key.magnitude, key.band, key.pitch, key.breadth, key.column,
                      address_of(key.entry.work), address_of(key.entry.usage));
  };
  return rank(*this) < rank(other);
}

UseIndex::Key UseIndex::key_of(Entry entry) {
  const schedule::Usage& usage = *entry.usage;
  const auto magnitude = static_cast<int>(std::bit_width(usage.end - usage.begin));
  const std::uint64_t band = usage.begin >> magnitude;
  const std::uint64_t pitch = pitch_of(usage);
  const std::uint64_t width = pitch != 0 ? width_in(usage, pitch) : 0;
  if (width >= pitch) return {magnitude, band, 0, magnitude, usage.begin, entry};
  return {magnitude,           band, pitch, static_cast<int>(std::bit_width(width)),
          usage.begin % pitch, entry};
}

void UseIndex::add_sorted(Entry entry) { sorted_.insert(key_of(entry)); }

std::vector<UseIndex::Entry> UseIndex::sorted_near(const schedule::Usage& usage) const {
  std::vector<Entry> found;
  // Each turn takes, or passes over, the keys that differ only in their columns.
  for (auto at = sorted_.begin(); at != sorted_.end();) {
    const Key& key = *at;
    const std::uint64_t first_band = std::max<std::uint64_t>(usage.begin >> key.magnitude, 1) - 1;
    if (key.band < first_band || key.band > (usage.end - 1) >> key.magnitude) {
      at = sorted_.lower_bound(key.band < first_band ? Key{key.magnitude, first_band}
                                                     : Key{key.magnitude + 1});
      continue;
    }
    const auto from = [&](int breadth, std::uint64_t column) {
      return sorted_.lower_bound({key.magnitude, key.band, key.pitch, breadth, column});
    };
    const auto take = [&](std::uint64_t first, std::uint64_t last) {
      const auto end = from(key.breadth, last);
      for (auto one = from(key.breadth, first); one != end; ++one) found.push_back(one->entry);
    };
    const std::uint64_t reach = std::uint64_t{1} << key.breadth;
    if (key.pitch == 0) {
      take(usage.begin - std::min(usage.begin, reach), usage.end);
    } else if (const std::uint64_t width = reach + width_in(usage, key.pitch); width >= key.pitch) {
      take(0, key.pitch);
    } else {
      const std::uint64_t first = (usage.begin + key.pitch - reach) % key.pitch;
      take(first, first + width);
      if (first + width > key.pitch) take(0, first + width - key.pitch);
    }
    at = from(key.breadth + 1, 0);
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
