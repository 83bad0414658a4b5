#pragma once

#include <memory>

#include "core/list/recording.hpp"

namespace plait::detail {

/// A copy of `list` in which its temporaries have memory. Throws out_of_memory.
std::shared_ptr<Recording> place_temporaries(const Recording& list);

/// In checked mode, a copy of such a list that fills each temporary with poison before its first
/// use. Otherwise, and if it has none, the list itself.
std::shared_ptr<Recording> with_poison(const std::shared_ptr<Recording>& placed);

}  // namespace plait::detail
