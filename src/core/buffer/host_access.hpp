#pragma once

#include "core/list/transfers.hpp"

namespace plait::detail {

/// Runs a list that reads into staging memory, and throws its error.
void read_back(const std::shared_ptr<Recording>& list);
/// Orders the setting of every byte of a new buffer.
void initialise(Allocation& allocation, std::byte value);

}  // namespace plait::detail
