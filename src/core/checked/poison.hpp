// What checked mode puts into memory that nobody has set.
#pragma once

#include <cstddef>

namespace plait::detail {

/// Every byte of unzeroed memory: NaN in every floating-point type, and past the end as an index.
inline constexpr std::byte kPoison{0xff};

}  // namespace plait::detail
