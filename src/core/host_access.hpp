#pragma once

#include "core/queue.hpp"
#include "core/transfers.hpp"

namespace plait::detail {

/// Submits a list for the only time, and lets its memory go to new owners.
Receipt submit_once(const std::shared_ptr<Recording>& list, Order order);

/// Runs a list that reads into staging memory, and throws its error.
void read_back(const std::shared_ptr<Recording>& list);
/// Orders the setting of every byte of a new buffer.
void initialise(Allocation& allocation, std::byte value);

}  // namespace plait::detail
