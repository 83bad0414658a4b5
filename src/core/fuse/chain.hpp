// Turns a group into a chain of a recipe.
#pragma once

#include <span>
#include <vector>

#include "core/fuse/group.hpp"

namespace plait::detail {

/// Sets how the index of a step's body follows from that of its group, which has these extents.
void map_index(const Piece& piece, const std::array<std::uint64_t, 3>& extents,
               shader::Recipe::Step& step);

/// The run that covers the most of `steps`, from the first.
shader::Recipe::Run first_run(std::span<const shader::Recipe::Step> steps);

/// A buffer that stays in memory, as the piece's body declares it.
shader::Recipe::View declared_view(const Piece& piece, const Piece::Buffer& buffer);
/// Nothing if a stride is too long for a kernel.
std::optional<shader::Recipe::View> recipe_view(const Sketch& sketch, std::span<const Piece> pieces,
                                                const Group& group, const Group::View& used);

}  // namespace plait::detail
