// Several threads drive the whole API at random, beside a serial model.
//
// The threads share the buffers. Only the call that takes a place in the order, and the matching
// change to the model, happen under the test's lock: recording, committing, signalling, waiting,
// allocating and all execution race freely.
#pragma once

#include <cstddef>
#include <cstdint>

#include <plait/plait.hpp>

namespace plait::test {

struct Soaked {
  std::size_t commands = 0;
  std::size_t mismatches = 0;  ///< Snapshots and buffers that differed from the model.
  int callbacks_due = 0;       ///< Not zero if one was missed, failed or ran twice.
};

/// Eight threads record at least `commands` between them. `mix` is that of common.slang.
Soaked soak(const Device& device, const Kernel& mix, std::size_t commands, std::uint32_t seed);

}  // namespace plait::test
