// Which views of a dispatch are copied between guard zones, and where to.
#pragma once

#include <cstdint>
#include <vector>

#include <plait/hal/device.hpp>

#include "core/checked/command_store.hpp"

namespace plait::detail {

/// The least that a guard zone has.
inline constexpr std::uint64_t kGuardBytes = 4096;

/// Overlapping views are copied as one region, so that they overlap in the copy too.
struct Region {
  struct View {
    std::uint32_t parameter, binding;
  };

  hal::Binding bytes;
  std::vector<View> views;  ///< By their first byte. `last` is one that ends with the region.
  View last;
  /// From the start of the dispatch's copies: of the first zone, the copy, and past the second.
  std::uint64_t begin = 0, copy = 0, end = 0;
};

/// Leaves out what cannot be copied and back: a view that is strided or accumulated into, since
/// others may write those bytes meanwhile, one that overlaps such, and what is past a limit in
/// size, of which it warns once for each kernel. `command` dispatches a WatchedKernel.
std::vector<Region> regions_of(const hal::Batch& batch, const hal::Command& command,
                               hal::Device& device);

bool overlap(const hal::Binding& a, const hal::Binding& b);

}  // namespace plait::detail
