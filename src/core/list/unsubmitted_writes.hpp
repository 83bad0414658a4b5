// For checked mode: what the lists that are still being recorded would write. Another thread may
// ask while a list grows, so this is kept apart from the recording, under a lock.
#pragma once

#include <cstddef>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/list/draft.hpp"
#include "schedule/overlap_index.hpp"

namespace plait::detail {

class UnsubmittedWrites;
class Recording;

/// The lists of one device that are being recorded. Thread-safe.
class OpenLists {
 public:
  /// Warns, once for each list, if one would write these bytes of `root`. `what` is the call.
  void check_read(const char* what, const Allocation& root, const schedule::Footprint& bytes);
  /// The same for all that `list` reads.
  void check_reads(const char* what, const Recording& list);

 private:
  friend class UnsubmittedWrites;

  std::mutex mutex_;
  std::set<UnsubmittedWrites*> open_;
};

/// Of one list, from its first command until it is submitted, finished or dropped.
class UnsubmittedWrites {
 public:
  UnsubmittedWrites(OpenLists& all, Recording& list);
  UnsubmittedWrites(const UnsubmittedWrites&) = delete;
  UnsubmittedWrites& operator=(const UnsubmittedWrites&) = delete;
  ~UnsubmittedWrites();

  void note(std::size_t command, const std::string& name, std::span<const Operand> operands);
  /// Forgets all commands but the first `count`.
  void truncate(std::size_t count) noexcept;

 private:
  friend class OpenLists;
  struct Write {
    schedule::Footprint bytes;
    std::size_t command;
    std::string name;
  };
  struct Writes {
    std::vector<Write> in_order;
    schedule::OverlapIndex index;  // Of places in `in_order`.
  };

  OpenLists& all_;
  Recording& list_;
  std::mutex mutex_;
  bool warned_ = false;
  std::unordered_map<const Allocation*, Writes> writes_;  // By root.
};

}  // namespace plait::detail
