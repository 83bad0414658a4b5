#pragma once

#include "core/lower/plan.hpp"

namespace plait::detail {

/// Makes Recording::shared_reads count for every part of `plan` that has one of their commands.
Plan with_shared_reads(Plan plan, const Recording& recording);

}  // namespace plait::detail
