#pragma once

#include "core/list/transfers.hpp"
#include "core/queue/submit.hpp"

namespace plait::detail {

/// Submits a list for the only time, and lets its memory go to new owners.
SubmitResult submit_once(const std::shared_ptr<Recording>& list, SubmitRequest request);

/// Runs a list that reads into staging memory, and throws its error.
void read_back(const std::shared_ptr<Recording>& list);
/// Orders the setting of every byte of a new buffer.
void initialise(Allocation& allocation, std::byte value);

}  // namespace plait::detail
