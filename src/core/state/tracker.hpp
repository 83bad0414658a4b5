#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "core/common/failure.hpp"
#include "schedule/summary.hpp"

namespace plait::detail {

struct Work;

/// A live Mapping.
struct Mapped {
  schedule::Footprint bytes;
  Access access;
};

/// Uses of one allocation, to be found by where they lie. The usual few are in a plain list. The
/// rest are sorted by size, by place and, if they are tiles, by column, so that a search passes
/// over those elsewhere, of which any number can pile up behind a gate.
class UseIndex {
 public:
  struct Entry {
    Work* work;
    const schedule::Usage* usage;
    friend bool operator==(const Entry&, const Entry&) = default;
  };

  void add(Entry entry) { few_.size() < kFew ? few_.push_back(entry) : add_sorted(entry); }
  void remove(Entry entry) {
    if (const auto at = std::find(few_.begin(), few_.end(), entry); at != few_.end()) {
      few_.erase(at);
    } else if (!sorted_.empty()) {
      sorted_.erase(key_of(entry));
    }
  }
  void remove_superseded(const schedule::Usage& by);

  /// Visits at least those that share a byte with `usage`.
  template <class Visit>
  void for_near(const schedule::Usage& usage, const Visit& visit) const {
    for (const Entry& entry : few_) visit(entry);
    if (sorted_.empty()) return;
    for (const Entry& entry : sorted_near(usage)) visit(entry);
  }

 private:
  static constexpr std::size_t kFew = 16;
  struct Key {
    int magnitude = 0;         ///< It spans fewer than 2^magnitude bytes,
    std::uint64_t band = 0;    ///< from this stretch of so many.
    std::uint64_t pitch = 0;   ///< Of its rows. With zero, the allocation is one long row.
    int breadth = 0;           ///< It has fewer than 2^breadth columns,
    std::uint64_t column = 0;  ///< from this one on, which may run over into the next row.
    Entry entry = {};

    bool operator<(const Key& other) const;
  };

  static Key key_of(Entry entry);
  void add_sorted(Entry entry);
  std::vector<Entry> sorted_near(const schedule::Usage& usage) const;

  std::vector<Entry> few_;
  std::set<Key> sorted_;
};

/// The submitted work and the mappings that use one allocation. Guarded by the queue's lock.
class Tracker {
 public:
  /// Calls visit(work) for unfinished work that `usage` conflicts with. Any that is left
  /// out precedes one that is not.
  template <class Visit>
  void for_conflicts(const schedule::Usage& usage, const Visit& visit) const {
    const auto check = [&](const UseIndex::Entry& entry) {
      if (usage.conflicts_with(*entry.usage)) visit(*entry.work);
    };
    writers_.for_near(usage, check);
    if (!usage.only_reads()) readers_.for_near(usage, check);
  }

  /// Forgets the work that `usage` stands in for, which keeps a long chain's history short.
  void supersede(const schedule::Usage& usage) {
    if (usage.of(Access::write).empty()) return;
    writers_.remove_superseded(usage);
    readers_.remove_superseded(usage);
  }

  void add(Work& work, const schedule::Usage& usage) { uses(usage).add({&work, &usage}); }
  void remove(Work& work, const schedule::Usage& usage) { uses(usage).remove({&work, &usage}); }

  std::vector<const Mapped*> mappings;
  FailedBytes failed_bytes;

 private:
  UseIndex& uses(const schedule::Usage& usage) { return usage.only_reads() ? readers_ : writers_; }

  UseIndex writers_, readers_;
};

}  // namespace plait::detail
