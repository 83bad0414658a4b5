// Textures, samplers and structures as arguments.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include <plait/arg.hpp>
#include <plait/texture.hpp>

#include "core/recording.hpp"

namespace plait::detail {

/// Checks `arg` against the parameter, and makes it operand `operand`, which may be the next.
void pack_object(const Recording& list, Draft& draft, const Parameter& parameter,
                 const hal::Placement& placement, std::size_t operand, const ArgView& arg);
/// "a value", "a buffer", "texture 'sky'" and so on.
std::string describe(const ArgView& arg);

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
  std::vector<bool> used_;
};

}  // namespace plait::detail
