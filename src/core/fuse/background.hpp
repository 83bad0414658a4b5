// The one thread on which lists are fused, so that compilers never take more than one processor.
#pragma once

#include <functional>

namespace plait::detail {

/// Runs `job`, which must not throw, after those before it. Returns false, and drops it, if too
/// many are waiting.
bool fuse_in_background(std::function<void()> job);

/// Whether the process is ending. A job should then return as soon as it can.
bool is_fusing_stopped();
/// Drops the jobs that are waiting, and gives the one that is running a few seconds to return.
void stop_fusing();

}  // namespace plait::detail
