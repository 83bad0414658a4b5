// Loops and conditions. A back end needs nothing of this: unless it offers the family, the core
// turns a batch with loops into plain ones.
#pragma once

#include <cstdint>
#include <string_view>

#include <plait/hal/batch.hpp>

namespace plait::hal {

/// The data of Op::repeat and Op::when. The condition is tested before each turn, and holds if it
/// has any bit of `mask`.
struct Loop {
  std::uint64_t condition;  ///< Its address, at any alignment.
  std::uint64_t mask;
  std::uint32_t bytes;    ///< Of the condition: 1, 2, 4 or 8, the lowest first.
  std::uint32_t at_most;  ///< Turns. It may be zero, and is 1 for Op::when.
};

inline const Loop& loop_of(const Batch& batch, const Command& command) {
  return *reinterpret_cast<const Loop*>(batch.data(command));
}

class Loops {
 public:
  static constexpr std::string_view kName = "loops";

  /// Whether Device::submit takes this batch as it is, and runs its loops without the host.
  virtual bool runs_loops_of(const Batch& batch) const = 0;

 protected:
  ~Loops() = default;
};

}  // namespace plait::hal
