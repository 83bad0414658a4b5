#pragma once

#include "core/list/draft.hpp"

namespace plait::detail {

/// For a dispatch of a ray pipeline: checks its grid, and the hit groups that its structures name.
void check_trace(const Draft& draft);
/// For a build whose buffers were replaced.
void check_build(const Draft& draft);

}  // namespace plait::detail
