#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace plait::shader {

/// What the host has found out about a dispatch. A form that is lowered with it has fewer checks,
/// and is right only for dispatches of which the same holds.
struct KnownDispatch {
  /// A parameter or kHeader, and an offset in its part of the argument block.
  using Place = std::pair<std::uint32_t, std::uint32_t>;

  /// The buffers, numbered as in the signature, of which each thread touches only an element of its
  /// own, inside the view. Arrays within an element are still checked.
  std::set<std::uint32_t> own_buffers = {};
  /// Some words of the argument block. If there are any, the grid's extents are among them.
  std::map<Place, std::uint32_t> words = {};

  friend auto operator<=>(const KnownDispatch&, const KnownDispatch&) = default;
};

}  // namespace plait::shader
