#pragma once

#include <vector>

#include "core/list/recording.hpp"

namespace plait::detail {

/// Throws invalid_argument if the list reads a buffer that is Allocation::unset before it writes
/// it. Returns those that it writes. Call it under the queue's lock.
std::vector<Allocation*> check_unset_buffers(const Recording& list, const char* what);

}  // namespace plait::detail
