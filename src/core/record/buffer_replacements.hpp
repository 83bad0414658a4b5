#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/list/recording.hpp"
#include "schedule/overlap_index.hpp"

namespace plait::detail {

/// One Program::rebind.
class BufferReplacements {
 public:
  /// Throws invalid_argument for a pair that does not agree.
  explicit BufferReplacements(std::span<const std::pair<AnyBuffer, AnyBuffer>> pairs);

  /// Returns whether it changed the draft.
  bool apply(const Recording& list, Draft& draft);
  void check_all_used() const;

 private:
  // The pairs that replace views of one allocation.
  struct Views {
    std::vector<std::uint64_t> all;
    schedule::OverlapIndex by_bytes;
  };

  std::optional<std::size_t> pair_for(const Draft& draft, std::size_t operand);

  std::span<const std::pair<AnyBuffer, AnyBuffer>> pairs_;
  std::unordered_map<const Allocation*, Views> views_;
  std::vector<bool> used_;
  std::vector<std::uint64_t> candidates_;
};

}  // namespace plait::detail
