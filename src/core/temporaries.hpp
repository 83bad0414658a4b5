#pragma once

#include <memory>

#include "core/recording.hpp"

namespace plait::detail {

/// A copy of `list` in which its temporaries have memory. Throws out_of_memory.
std::shared_ptr<Recording> place_temporaries(const Recording& list);

}  // namespace plait::detail
