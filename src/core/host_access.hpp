#pragma once

#include "core/queue.hpp"
#include "core/transfers.hpp"

namespace plait::detail {

/// Submits a list for the only time, and lets its memory go to new owners.
Receipt submit_once(const std::shared_ptr<Recording>& list, Order order);

/// Orders the zeroing of a new buffer.
void zero(Allocation& allocation);

}  // namespace plait::detail
