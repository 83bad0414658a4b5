#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include <plait/api.hpp>
#include <plait/buffer.hpp>

namespace plait {

/// How many threads a dispatch runs. An empty grid dispatches nothing.
class Grid {
 public:
  Grid() = default;

 private:
  friend struct detail::Internal;
  friend Grid threads(std::uint64_t, std::uint64_t, std::uint64_t);
  friend Grid groups(std::uint64_t, std::uint64_t, std::uint64_t);
  Grid(std::array<std::uint64_t, 3> extent, bool in_groups)
      : extent_(extent), in_groups_(in_groups) {}

  std::array<std::uint64_t, 3> extent_ = {};
  bool in_groups_ = false;
  std::shared_ptr<const AnyBuffer> counts_;
};

/// Exactly these threads. A kernel that needs whole groups refuses a partial one.
inline Grid threads(std::uint64_t x, std::uint64_t y = 1, std::uint64_t z = 1) {
  return {{x, y, z}, false};
}
inline Grid groups(std::uint64_t x, std::uint64_t y = 1, std::uint64_t z = 1) {
  return {{x, y, z}, true};
}
/// Three group counts that the device reads when the dispatch runs, clamped to `at_most`. The
/// dispatch may not write its own counts. A GPU may start `at_most` groups and end the surplus at
/// once, so keep that bound tight.
PLAIT_API Grid indirect(const Buffer<std::uint32_t>& counts, Grid at_most);

}  // namespace plait
