#pragma once

#include "core/list/draft.hpp"

namespace plait::detail {

/// For a dispatch of a ray pipeline: checks its grid, and the hit groups that its structures name.
/// Gives it the sizes of its tables, by which its shaders check the rest.
void check_trace(Draft& draft);
/// For a build whose buffers were replaced.
void check_build(const Draft& draft);

}  // namespace plait::detail
