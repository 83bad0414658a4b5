#pragma once

#include <string>

#include "core/queue/work.hpp"

namespace plait::detail {

/// The first command of `work` that conflicts with an access to `root`, and what it does there:
/// "dispatch 'saxpy' (command 3 of its list) writes bytes 0 to 64".
std::string describe_conflict(const Work& work, const Allocation& root, const Mapped& access);

}  // namespace plait::detail
