// Cuts a grid that is past an API's limit into pieces, each of which is one launch.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <plait/hal/kernel.hpp>

namespace plait {

/// A number of groups, or the index of a group, along x, y and z.
using GroupCounts = std::array<std::uint32_t, 3>;

/// How many pieces there are along each axis. No count of `groups` may be zero.
inline GroupCounts count_pieces(const GroupCounts& groups, const GroupCounts& limit) {
  return {(groups[0] - 1) / limit[0] + 1, (groups[1] - 1) / limit[1] + 1,
          (groups[2] - 1) / limit[2] + 1};
}

inline bool fits_in_one_piece(const GroupCounts& groups, const GroupCounts& limit) {
  return groups[0] <= limit[0] && groups[1] <= limit[1] && groups[2] <= limit[2];
}

/// Calls visit(first group, counts) for each piece. The pieces advance along x first, then y and z.
template <class Visit>
void for_each_piece(const GroupCounts& groups, const GroupCounts& limit, const Visit& visit) {
  const auto count = [&](std::size_t axis, std::uint32_t first) {
    return std::min(groups[axis] - first, limit[axis]);
  };
  for (std::uint32_t z = 0; z < groups[2]; z += count(2, z)) {
    for (std::uint32_t y = 0; y < groups[1]; y += count(1, y)) {
      for (std::uint32_t x = 0; x < groups[0]; x += count(0, x)) {
        visit(GroupCounts{x, y, z}, GroupCounts{count(0, x), count(1, y), count(2, z)});
      }
    }
  }
}

/// Writes into a generated kernel's argument block where its piece starts.
inline void set_first_group(std::byte* block, const GroupCounts& first) {
  std::memcpy(block + offsetof(hal::GridHeader, first_group), first.data(), sizeof first);
}

}  // namespace plait
