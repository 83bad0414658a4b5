#pragma once

#include <memory>

#include "core/lower/plan.hpp"

namespace plait::detail {

/// For a device that cannot address unified memory: the copies that bring in what `part` uses of
/// it, or that take back what `part` wrote. They count as writes, so that they are ordered against
/// every other use.
std::shared_ptr<Recording> unified_copies(const Recording& list, const Part& part, bool inward);

}  // namespace plait::detail
