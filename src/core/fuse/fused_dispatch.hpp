// How one dispatch of a fused kernel is made from the commands that it stands for.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/fuse/sketch.hpp"

namespace plait::detail {

/// Offsets count within a command's data, or within the fused kernel's one value.
struct FusedDispatch {
  struct Buffer {
    std::uint32_t command, operand;
    std::int64_t shift;  ///< From the operand's address to the one that the kernel takes.
    schedule::RangeAccess access;
  };
  struct Value {
    std::uint32_t command, from, to, bytes;
  };
  /// The kernel finds at `to` what to add to its own index to get the command's.
  struct Reporter {
    std::uint32_t command, to;
  };
  struct Assumption {
    std::uint32_t command, offset;
    std::uint32_t value = 0;
  };

  /// Whether it is right for this list, whose shape and geometry are those that it was made for.
  bool fits(const Recording& list) const;
  void append_to(Recording& list, const hal::Kernel& kernel) const;

  std::array<std::uint32_t, 3> threads = {};
  std::vector<Buffer> buffers = {};
  std::vector<Value> values = {};
  std::vector<Reporter> reporters = {};
  std::vector<Assumption> assumptions = {};
};

}  // namespace plait::detail
