// What checked mode puts into memory that nobody has set.
#pragma once

#include <algorithm>
#include <cstddef>

#include <plait/hal/batch.hpp>

namespace plait::detail {

/// Every byte of unzeroed memory: NaN in every floating-point type, and past the end as an index.
inline constexpr std::byte kPoison{0xff};

/// The `groups` of a fill that was put into a list to poison a temporary.
inline constexpr std::array<std::uint32_t, 3> kPoisonMark = {1, 0, 0};

/// For messages: the index that a command has without such fills. `first` is its list's first.
inline std::size_t recorded_index(const hal::Command& first, std::size_t command) {
  const auto poisons = [](const hal::Command& each) {
    return each.op == hal::Op::fill && each.groups == kPoisonMark;
  };
  return command - static_cast<std::size_t>(std::count_if(&first, &first + command, poisons));
}

}  // namespace plait::detail
