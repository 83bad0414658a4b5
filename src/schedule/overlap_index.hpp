// Finds the footprints that overlap a given one, without looking at the others.
//
// It is a balanced tree whose nodes bound their subtrees in bytes and in columns. Two footprints of
// one pitch overlap exactly if both their spans of bytes and their columns do, so the bounds tell
// whether a search meets none, some or all of a subtree.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "schedule/footprint.hpp"

namespace plait::schedule {

/// Not thread-safe, even for searches. Empty footprints are never stored, and never find anything.
class OverlapIndex {
 public:
  using Id = std::uint64_t;
  /// Makes an id that stands for all of `members`, or returns zero to decline. The index reuses
  /// that id only for as long as it holds every member.
  using Join = std::function<Id(std::span<const Id> members)>;

  OverlapIndex();
  OverlapIndex(OverlapIndex&& other) noexcept;
  OverlapIndex& operator=(OverlapIndex&& other) noexcept;
  ~OverlapIndex();

  bool empty() const { return root_ == nullptr; }
  void insert(const Footprint& bytes, Id id);
  /// Does nothing if there is no such entry.
  void erase(const Footprint& bytes, Id id);
  /// Erases the entries that `outer` contains.
  void erase_within(const Footprint& outer);

  /// One entry that overlaps `bytes`.
  std::optional<Id> find(const Footprint& bytes) const;
  /// Appends all entries that overlap `bytes`. With `join`, a large group that is found repeatedly
  /// is appended as one id, so that n searches which each meet n entries append O(n log n) ids.
  /// It leaves out the entries whose ids are below `least`.
  void collect(const Footprint& bytes, std::vector<Id>& found, const Join& join = {},
               Id least = 0) const;

 private:
  struct Node;
  std::unique_ptr<Node> root_;
};

}  // namespace plait::schedule
