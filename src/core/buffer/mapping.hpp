// Host access in place, by the user's thread or by a host step.
#pragma once

#include <memory>
#include <string>

#include "core/list/draft.hpp"
#include "core/state/tracker.hpp"

namespace plait::detail {

/// "a mapping of bytes 0 to 64 for writing".
std::string describe(const Mapped& mapped);

/// Runs a host step on this thread. Null if it succeeds.
std::shared_ptr<Failure> run_step(const HostCall& step);

}  // namespace plait::detail
