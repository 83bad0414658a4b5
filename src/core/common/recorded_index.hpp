#pragma once

#include <algorithm>
#include <cstddef>

#include <plait/hal/batch.hpp>

namespace plait::detail {

/// For messages: the index that a command had before passes inserted others. `first` is the first
/// command of its list.
inline std::size_t recorded_index(const hal::Command& first, std::size_t command) {
  const auto is_recorded = [](const hal::Command& each) { return !each.inserted; };
  return static_cast<std::size_t>(std::count_if(&first, &first + command, is_recorded));
}

}  // namespace plait::detail
