#pragma once

#include <algorithm>
#include <vector>

#include "core/failure.hpp"
#include "schedule/summary.hpp"

namespace plait::detail {

struct Work;

/// A live Mapping.
struct Mapped {
  schedule::Footprint bytes;
  Access access;
};

/// The submitted work and the mappings that use one allocation. Guarded by the queue's lock.
class Tracker {
 public:
  /// Calls visit(work) for unfinished work that `usage` conflicts with. Any that is left
  /// out precedes one that is not.
  template <class Visit>
  void for_conflicts(const schedule::Usage& usage, const Visit& visit) const {
    const auto search = [&](const std::vector<Entry>& entries) {
      for (const Entry& entry : entries) {
        if (usage.conflicts_with(*entry.usage)) visit(*entry.work);
      }
    };
    search(writers_);
    if (!usage.only_reads()) search(readers_);
  }

  /// Forgets the work that `usage` stands in for, which keeps a long chain's history short.
  void supersede(const schedule::Usage& usage) {
    if (usage.of(Access::write).empty()) return;
    const auto superseded = [&](const Entry& entry) { return usage.supersedes(*entry.usage); };
    std::erase_if(writers_, superseded);
    std::erase_if(readers_, superseded);
  }

  void add(Work& work, const schedule::Usage& usage) { entries(usage).push_back({&work, &usage}); }

  void remove(const Work& work, const schedule::Usage& usage) {
    std::vector<Entry>& list = entries(usage);
    const auto own = [&](const Entry& entry) { return entry.work == &work; };
    if (const auto at = std::find_if(list.begin(), list.end(), own); at != list.end())
      list.erase(at);
  }

  std::vector<const Mapped*> mappings;
  Poison poison;

 private:
  struct Entry {
    Work* work;
    const schedule::Usage* usage;
  };
  std::vector<Entry>& entries(const schedule::Usage& usage) {
    return usage.only_reads() ? readers_ : writers_;
  }

  std::vector<Entry> writers_, readers_;
};

}  // namespace plait::detail
