#include "core/state/tracker.hpp"

#include "base/error.hpp"

namespace plait::detail {
namespace {

// Calls visit(bytes, access).
template <class Visit>
void for_each_footprint(const schedule::Usage& usage, const Visit& visit) {
  for (const Access access : schedule::kAccesses) {
    for (const schedule::Footprint& bytes : usage.of(access)) visit(bytes, access);
  }
}

}  // namespace

void UseIndex::add_to_many(const Entry& entry) {
  if (!many_) many_ = std::make_unique<Many>();
  many_->unindexed.insert(entry);
}

void UseIndex::remove_from_many(const Entry& entry) {
  if (many_->unindexed.erase(entry) == 0) {
    for_each_footprint(*entry.usage, [&](const schedule::Footprint& bytes, Access access) {
      many_->by_access[static_cast<std::size_t>(access)].erase(bytes, address_of(entry.work));
    });
  }
  if (many_->unindexed.empty() &&
      std::ranges::all_of(many_->by_access, &schedule::OverlapIndex::empty)) {
    many_ = nullptr;
  }
}

void UseIndex::move_overdue_to_many() {
  const auto is_overdue = [](const Entry& entry) { return entry.searches > kMostLinearSearches; };
  for (const Entry& entry : few_) {
    if (is_overdue(entry)) add_to_many(entry);
  }
  std::erase_if(few_, is_overdue);
}

void UseIndex::index_all() {
  for (const Entry& entry : std::exchange(many_->unindexed, {})) {
    for_each_footprint(*entry.usage, [&](const schedule::Footprint& bytes, Access access) {
      many_->by_access[static_cast<std::size_t>(access)].insert(bytes, address_of(entry.work));
    });
  }
}

std::vector<std::uint64_t> UseIndex::conflicts_among_many(const schedule::Usage& usage,
                                                          const JoinWorks& join) {
  index_all();
  std::vector<std::uint64_t> found;
  for_each_footprint(usage, [&](const schedule::Footprint& bytes, Access access) {
    for (const Access earlier : schedule::kAccesses) {
      if (!schedule::conflict(earlier, access)) continue;
      many_->by_access[static_cast<std::size_t>(earlier)].collect(bytes, found, join);
    }
  });
  return found;
}

void UseIndex::remove_superseded(const schedule::Usage& by) {
  std::erase_if(few_, [&](const Entry& entry) { return by.supersedes(*entry.usage); });
  if (!many_) return;
  for (schedule::OverlapIndex& index : many_->by_access) {
    for (const schedule::Footprint& written : by.of(Access::write)) index.erase_within(written);
  }
}

std::string describe(const Mapped& mapped) {
  return text("a mapping of bytes {} to {} for {}", mapped.bytes.begin, mapped.bytes.end(),
              mapped.access == Access::read ? "reading" : "writing");
}

const Mapped* Mappings::find_conflict(const schedule::Usage& usage) const {
  if (readers_.empty() && writers_.empty()) return nullptr;
  std::optional<std::uint64_t> found;
  for_each_footprint(usage, [&](const schedule::Footprint& bytes, Access access) {
    if (!found) found = writers_.find(bytes);
    if (!found && access != Access::read) found = readers_.find(bytes);
  });
  return found ? pointer_at<const Mapped>(*found) : nullptr;
}

}  // namespace plait::detail
