// What the rest of the core asks of ray tracing.
#pragma once

#include "core/list/draft.hpp"
#include "core/list/recording.hpp"

namespace plait::detail {

/// For a dispatch of a ray pipeline: its grid, and the hit groups that its structures name.
void check_trace(const Draft& draft);
/// For a build whose buffers were relocated.
void check_build(const Draft& draft);
/// "build of bottom level 'teapot'".
std::string build_name(const Allocation& structure, const std::byte* data);

/// Under the queue's lock, for a list that nothing else can refuse any more: takes note of its
/// builds. Throws, and changes nothing, if it uses a structure that is not ready by then.
void admit_structures(const Recording& list, const char* what);

}  // namespace plait::detail
