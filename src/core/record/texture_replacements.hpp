#pragma once

#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include <plait/texture.hpp>

#include "core/list/recording.hpp"
#include "schedule/overlap_index.hpp"

namespace plait::detail {

/// One Program::rebind_textures.
class TextureReplacements {
 public:
  /// Throws invalid_argument for a pair that does not agree.
  explicit TextureReplacements(std::span<const std::pair<Texture, Texture>> pairs);

  /// Returns whether it changed the draft.
  bool apply(const Recording& list, Draft& draft);
  void check_all_used() const;

 private:
  std::span<const std::pair<Texture, Texture>> pairs_;
  std::unordered_map<const Allocation*, schedule::OverlapIndex> by_parts_;  // Of the pairs.
  std::vector<bool> used_;
};

}  // namespace plait::detail
