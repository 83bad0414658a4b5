#include "schedule/conflicts.hpp"

#include <algorithm>

namespace plait::schedule {
namespace {

constexpr std::uint32_t kMostUnindexed = 16;

}  // namespace

Footprint ConflictFinder::bytes_of(std::uint32_t access) const {
  const Footprint& bytes = listing_.all_accesses[access].bytes;
  return compare_ == Compare::bounds ? Footprint{bytes.begin, bytes.end() - bytes.begin} : bytes;
}

const ConflictFinder::Indices& ConflictFinder::indices_of(const Item& item) {
  const auto [indices, is_new] = indices_.try_emplace(item.command);
  if (!is_new) return indices->second;
  for (std::uint32_t at = item.first_access; at < item.first_access + item.access_count; ++at) {
    const RangeAccess& accessed = listing_.all_accesses[at];
    indices->second[{accessed.space, accessed.access}].insert(bytes_of(at), at);
  }
  steps_ += item.access_count;
  return indices->second;
}

std::optional<std::uint32_t> ConflictFinder::find(const Item& item, Access kind,
                                                  std::uint32_t wanted) {
  const std::uint32_t space = listing_.all_accesses[wanted].space;
  const Footprint bytes = bytes_of(wanted);
  if (item.access_count > kMostUnindexed) {
    const Indices& indices = indices_of(item);
    ++steps_;
    const auto index = indices.find({space, kind});
    if (index == indices.end()) return std::nullopt;
    return index->second.find(bytes);
  }
  for (std::uint32_t at = item.first_access; at < item.first_access + item.access_count; ++at) {
    const RangeAccess& accessed = listing_.all_accesses[at];
    ++steps_;
    if (accessed.space == space && accessed.access == kind && !accessed.bytes.empty() &&
        overlap(bytes_of(at), bytes)) {
      return at;
    }
  }
  return std::nullopt;
}

std::vector<ConflictFinder::Conflict> ConflictFinder::between(const Item& earlier,
                                                              const Item& later) {
  const bool searches_later = earlier.access_count <= later.access_count;
  const Item& fewer = searches_later ? earlier : later;
  std::vector<Conflict> found;
  for (std::uint32_t at = fewer.first_access; at < fewer.first_access + fewer.access_count; ++at) {
    const RangeAccess& accessed = listing_.all_accesses[at];
    for (const Access kind : kAccesses) {
      if (accessed.bytes.empty() || !conflict(accessed.access, kind)) continue;
      const auto other = find(searches_later ? later : earlier, kind, at);
      if (other) found.push_back(searches_later ? Conflict{at, *other} : Conflict{*other, at});
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace plait::schedule
