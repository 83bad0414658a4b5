// What both stand-ins for AMD's runtime refuse or claim, as that does.
#pragma once

#include <cstdint>

#include "backends/rocm/api.hpp"

namespace plait::test {

inline constexpr int kHipVersion = 60'342'134;

inline bool amd_accepts(const GroupCounts& groups, const GroupCounts& group_size) {
  return std::uint64_t{groups[0]} * group_size[0] <= UINT32_MAX && groups[0] <= INT32_MAX &&
         groups[1] <= 65536 && groups[2] <= 65536;
}

}  // namespace plait::test
