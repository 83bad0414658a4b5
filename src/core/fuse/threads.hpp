// How the elements of a fused kernel without a host are shared out between threads and groups.
#pragma once

#include "core/fuse/group.hpp"

namespace plait::detail {

/// Sets the recipe's width, gap and group size, and returns its grid. One element takes `size`
/// instructions.
std::array<std::uint32_t, 3> lay_out_threads(const Sketch& sketch, const Group& group,
                                             std::size_t size, shader::Recipe& recipe);

/// For the CPU. A unit is the groups at one place along the slowest axis.
Slicing slicing_of(const shader::Recipe& recipe);

}  // namespace plait::detail
