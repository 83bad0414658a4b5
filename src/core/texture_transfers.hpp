#pragma once

#include "core/draft.hpp"

namespace plait::detail {

/// Checks an Op::copy_texture again, after its buffer was replaced.
void check_texel_alignment(const Draft& draft);

}  // namespace plait::detail
