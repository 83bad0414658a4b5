// What the queue knows of one allocation. All of it is guarded by the queue's lock.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/math.hpp"
#include "core/common/failure.hpp"
#include "schedule/overlap_index.hpp"
#include "schedule/summary.hpp"

namespace plait::detail {

struct Work;

/// Makes one Work that follows many. The ids are addresses of Works.
using JoinWorks = schedule::OverlapIndex::Join;

/// Uses of one allocation by unfinished work. The usual few are in a plain list. Any number can
/// pile up behind a gate, and the rest are indexed footprint by footprint, once something searches
/// them.
class UseIndex {
 public:
  void add(Work& work, const schedule::Usage& usage) {
    few_.size() < kFew ? few_.push_back({&work, &usage}) : add_to_many({&work, &usage});
  }
  void remove(Work& work, const schedule::Usage& usage) {
    const auto at = std::find_if(few_.begin(), few_.end(),
                                 [&](const Entry& entry) { return entry.work == &work; });
    if (at != few_.end()) {
      few_.erase(at);
    } else if (many_) {
      remove_from_many({&work, &usage});
    }
  }
  /// Forgets the uses that `by` overwrites.
  void remove_superseded(const schedule::Usage& by);

  /// Visits the work that conflicts with `usage`, some perhaps twice, and some through `join`.
  template <class Visit>
  void for_conflicts(const schedule::Usage& usage, const JoinWorks& join, const Visit& visit) {
    bool overdue = false;
    for (Entry& entry : few_) {
      if (usage.conflicts_with(*entry.usage)) visit(*entry.work);
      overdue |= entry.usage->footprints() > kFew && ++entry.searches > kMostLinearSearches;
    }
    if (many_) {
      for (const std::uint64_t id : conflicts_among_many(usage, join)) visit(*pointer_at<Work>(id));
    }
    if (overdue) move_overdue_to_many();
  }

 private:
  static constexpr std::size_t kFew = 16;
  /// A use with many footprints is worth indexing once it has been searched this often.
  static constexpr std::size_t kMostLinearSearches = 64;

  struct Entry {
    Work* work;
    const schedule::Usage* usage;
    std::size_t searches = 0;

    bool operator<(const Entry& other) const { return std::less<>()(work, other.work); }
  };
  struct Many {
    std::set<Entry> unindexed;
    std::array<schedule::OverlapIndex, schedule::kAccesses.size()> by_access;
  };

  void add_to_many(const Entry& entry);
  void remove_from_many(const Entry& entry);
  void move_overdue_to_many();
  void index_all();
  std::vector<std::uint64_t> conflicts_among_many(const schedule::Usage& usage,
                                                  const JoinWorks& join);

  std::vector<Entry> few_;
  std::unique_ptr<Many> many_;
};

/// The bytes of a live Mapping.
struct Mapped {
  schedule::Footprint bytes;
  Access access;
};

/// "a mapping of bytes 0 to 64 for writing".
std::string describe(const Mapped& mapped);

class Mappings {
 public:
  /// `mapped` must stay where it is until it is removed.
  void add(const Mapped& mapped) { index_for(mapped).insert(mapped.bytes, address_of(&mapped)); }
  void remove(const Mapped& mapped) { index_for(mapped).erase(mapped.bytes, address_of(&mapped)); }
  /// Null if there is none.
  const Mapped* find_conflict(const schedule::Usage& usage) const;

 private:
  schedule::OverlapIndex& index_for(const Mapped& mapped) {
    return mapped.access == Access::read ? readers_ : writers_;
  }

  schedule::OverlapIndex readers_, writers_;
};

class Tracker {
 public:
  /// Calls visit(work) for unfinished work that `usage` conflicts with. Any that is left out
  /// precedes one that is visited. `join` may be empty.
  template <class Visit>
  void for_conflicts(const schedule::Usage& usage, const JoinWorks& join, const Visit& visit) {
    writers_.for_conflicts(usage, join, visit);
    if (!usage.only_reads()) readers_.for_conflicts(usage, join, visit);
  }
  /// Forgets the uses that `usage` overwrites. Whatever conflicts with them conflicts with it, so a
  /// long chain leaves a short history.
  void supersede(const schedule::Usage& usage) {
    if (usage.of(Access::write).empty()) return;
    writers_.remove_superseded(usage);
    readers_.remove_superseded(usage);
  }
  void add(Work& work, const schedule::Usage& usage) { uses(usage).add(work, usage); }
  void remove(Work& work, const schedule::Usage& usage) { uses(usage).remove(work, usage); }

  Mappings mappings;
  FailedBytes failed_bytes;

 private:
  UseIndex& uses(const schedule::Usage& usage) { return usage.only_reads() ? readers_ : writers_; }

  UseIndex writers_, readers_;
};

}  // namespace plait::detail
